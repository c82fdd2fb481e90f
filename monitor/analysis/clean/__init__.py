"""A flag for every reading, and an estimate for each one that is missing or bad."""
