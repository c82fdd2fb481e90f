"""Alerts, their life cycle and their wording."""
