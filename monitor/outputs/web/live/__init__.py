"""The pages of a running daemon."""
