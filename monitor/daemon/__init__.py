"""Wiring, schedule and signals of the running service."""
