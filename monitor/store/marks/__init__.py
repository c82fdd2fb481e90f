"""Operators' marks: their checks and their files."""
