"""The commands that record what an operator knows: `ignore`, `accept` and `visit`."""
