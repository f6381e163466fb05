"""Errors that a user can put right. The message is one line: the file, the cause, the remedy."""


class HarkenError(Exception):
    """The work cannot be done with this input. The command line exits with 1."""


class UsageError(HarkenError):
    """An option has a wrong value. The command line exits with 2."""


def check_ranges(*options: tuple[str, float | None, float, float]) -> None:
    """Each is a flag, its value, and the least and the most that it may be."""
    for flag, value, least, most in options:
        if value is not None and not least <= value <= most:
            raise UsageError(
                f"{flag} cannot be {value:,.12g}. Give a number from {least:,.12g} to {most:,.12g}."
            )
