"""What each column is, and what its cells are worth."""
