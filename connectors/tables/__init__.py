"""The one reader of tables, for every command and the daemon.

`read` opens the files, and `parts` has each made into `cells` by `formats` or `text`. `melt` then finds each row's
`time` and the meaning of the `columns`, which gives the readings.
"""
