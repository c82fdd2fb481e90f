"""What a source holds, and a config to start from."""
