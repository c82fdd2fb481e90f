"""The one-shot jobs behind the commands and the Python API."""
