"""Jobs on history, behind the commands and the Python functions."""
