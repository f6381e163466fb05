"""Show the library's log, warnings and errors on standard error, with flags in place of parameters."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harken.errors import HarkenWarning
from harken.wording import with_flags


def _show(message: str) -> None:
    from harken.progress import CONSOLE  # It keeps a progress bar whole, and --help need not wait for it.

    CONSOLE.print(with_flags(message))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _show(record.getMessage())


@contextmanager
def showing_messages() -> Iterator[None]:
    """In this block, each of Harken's log records and warnings is one plain line."""
    logger, usual = logging.getLogger("harken"), warnings.showwarning
    before = logger.handlers, logger.level

    def show_warning(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, HarkenWarning):
            _show(f"Warning: {message}")
        else:
            usual(message, category, *where, **more)

    with warnings.catch_warnings(action="always", category=HarkenWarning):
        warnings.showwarning, logger.handlers = show_warning, [_Handler()]
        logger.setLevel(logging.INFO)
        try:
            yield
        finally:
            logger.handlers = before[0]
            logger.setLevel(before[1])
