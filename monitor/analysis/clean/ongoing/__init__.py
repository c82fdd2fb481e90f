"""Faults that still go on at some moment. They have no repair to give them away, so they are weighed day by day."""
