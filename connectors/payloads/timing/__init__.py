"""When readings were taken."""
