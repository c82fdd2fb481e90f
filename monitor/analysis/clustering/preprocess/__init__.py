"""Preparing records: sampling, reshaping columns, and features of series."""
