"""What the columns of a table are, and its records in the form that the methods work on."""
