"""Driving the engine: stored readings and marks in, refits out and back, and its state to the store."""
