"""From a payload's bytes to single values, each with its label, time stamp, quality and unit."""
