"""Durable readings, alerts and models."""
