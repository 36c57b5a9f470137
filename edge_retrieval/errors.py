"""Faults in what the user supplied. Each message is one line that names the file or flag, and the cause."""


class InputError(Exception):
    """A file or flag could not be used."""


class PackError(InputError):
    """A pack is missing, damaged, of the wrong kind, or could not be written."""


class BudgetError(InputError):
    """The job does not fit the memory budget; the message names one that would do."""


def one_line(text: object) -> str:
    """Text that is safe to print: file names and pack contents may hold newlines and terminal escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))
