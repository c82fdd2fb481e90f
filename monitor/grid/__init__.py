"""Irregular readings become evenly spaced rows."""
