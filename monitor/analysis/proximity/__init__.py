"""Measures of how alike two vectors or series are."""
