"""Faults that a user can cause and mend."""


class InputError(ValueError):
    """Bad input or usage. The message is one line that names the file, where there is one, and the cause."""


class InputWarning(UserWarning):
    """Input that was used in spite of a fault."""
