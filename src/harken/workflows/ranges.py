"""Check the numbers that a command is given."""

from harken.errors import UsageError


def check_ranges(*options: tuple[str, float | None, float, float]) -> None:
    """Each is a flag, its value, and the least and the most that it may be."""
    for flag, value, least, most in options:
        if value is not None and not least <= value <= most:
            raise UsageError(f"{flag} cannot be {value:g}. Give a number from {least:g} to {most:g}.")
