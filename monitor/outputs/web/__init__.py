"""Metrics, the JSON API and the pages."""
