"""Errors that a user can put right. The message is one line: the file, the cause, the remedy."""


class HarkenError(Exception):
    """The work cannot be done with this input. The command line exits with 1."""


class UsageError(HarkenError):
    """An option has a wrong value. The command line exits with 2."""
