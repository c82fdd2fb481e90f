"""Granger graphs over series of different distribution families."""
