"""Run the `harken` command as a process of its own."""

import atexit
import os
import sys


def run() -> None:
    """Run a command. After its clean-up, exit without the half second that Python takes to free memory."""
    codes: list[int] = []

    def leave() -> None:
        for code in codes:
            for stream in filter(None, [sys.stdout, sys.stderr]):
                stream.flush()
            os._exit(code)

    atexit.register(leave)  # It is registered before the libraries' own handlers, so it runs after them.
    from harken.cli.app import main

    try:
        main()
    except SystemExit as ending:
        codes += [ending.code] if isinstance(ending.code, int) else []
        raise


if __name__ == "__main__":
    run()
