"""The commands that run the daemon or ask about it."""
