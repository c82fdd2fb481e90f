"""Readings in; scores, alert changes and refit requests out. No file, socket, clock or thread."""
