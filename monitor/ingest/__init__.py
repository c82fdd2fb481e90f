"""Between the sources and the store: what is kept, under which name, and how it reaches the engine."""
