"""The error that users can mend."""


class InputError(ValueError):
    """Bad input or settings. The message names the file, the line and the cause; commands exit 2 on it."""
