"""What the jobs on history share: their inputs, their output folders and their tables."""
