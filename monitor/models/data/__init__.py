"""What a series is, and how its readings are coded for the models."""
