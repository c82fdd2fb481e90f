"""How large a table may be. Each limit is far above real use, and is checked before the memory is spent."""

MAX_FILE_BYTES = 2 * 2**30
"""Of a file that is read whole, after decompression."""
MAX_LINE_BYTES = 2**20
LONG_LINE = f"a line longer than the limit of {MAX_LINE_BYTES:,} bytes"
MAX_COLUMNS = 20_000
MAX_SERIES = 200_000
MAX_HEADING_LINES = 1000
MAX_GIVEN_LINE = 100_000
"""The last line that a user can name as the header, or as the first row."""
MAX_HEADER_CHANGES = 200
MAX_PARQUET_CELLS = 100_000_000
MAX_WORKBOOK_BYTES = 512 * 2**20
"""Unpacked."""
MAX_SHEET_CELLS = 20_000_000


def max_cells(text_bytes: int) -> int:
    """Cells that a line leaves out cost memory too, so their number is tied to the size of the text."""
    return 5_000_000 + 4 * text_bytes
