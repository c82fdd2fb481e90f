"""The dependency graph of some history."""
