"""A file's bytes, and the formats that are not text: workbooks, Parquet and data frames."""
