"""Telling people and other programs about alerts."""
