"""The evidence against each series."""
