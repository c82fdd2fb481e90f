"""What JSON objects say about themselves: labels, times, quality and units."""
