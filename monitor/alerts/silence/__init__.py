"""Which series have stopped reporting, by their own rhythm and by what their devices say."""
