"""Questions about a stretch of history that only hindsight can answer."""
