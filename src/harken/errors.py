"""Errors that a user can put right. The message is one line: the file, the cause, the remedy.

A message names a parameter in backticks, as `workers` or `device="cpu"`. The command line shows its flag.
"""


class HarkenError(Exception):
    """The work cannot be done with this input. The command line exits with 1."""


class UsageError(HarkenError):
    """An option has a wrong value. The command line exits with 2."""


class HarkenWarning(UserWarning):
    """The work went on, but its result may be wrong or incomplete."""


def check_ranges(*options: tuple[str, float | None, float, float]) -> None:
    """Each is a parameter's name, its value, and the least and the most that it may be."""
    for name, value, least, most in options:
        if value is not None and not least <= value <= most:
            raise UsageError(
                f"`{name}` cannot be {value:,.12g}. Give a number from {least:,.12g} to {most:,.12g}."
            )
