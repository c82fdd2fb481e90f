"""The search for each kind of record: the rows of a table, stations, and the modes of readings."""
