"""Parameter-free clustering of mixed-type records."""
