"""What makers' conventions say about a topic: its dialect, its units, and whether its device is online."""
