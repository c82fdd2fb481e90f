"""Parameter-free clustering of mixed-type records.

`job` loads the `records`, and `analysis` has them typed (`columns`), grouped (`searches`, which use `mdl`) and
described (`descriptions`). The `result` goes to `result_files` and the `report`.
"""
