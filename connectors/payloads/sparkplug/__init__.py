"""Sparkplug B: edge nodes, their devices and their metrics."""
