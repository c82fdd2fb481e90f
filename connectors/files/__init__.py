"""Followed files: a live source."""
