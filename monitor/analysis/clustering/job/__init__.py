"""The clustering job: records from their sources, and results to files and the terminal."""
