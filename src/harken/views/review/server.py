"""Serve the review app on the loopback address, so that only this computer can reach it."""

import socket
import time
from secrets import token_urlsafe
from threading import Thread
from typing import Self

import uvicorn

from harken.errors import HarkenError
from harken.views.review.api import make_app
from harken.views.review.session import ReviewSession

LOOPBACK = "127.0.0.1"


class Server:
    """Serves the app at `url` until `close` is called. It runs in a thread, so a notebook stays usable."""

    def __init__(self, session: ReviewSession, port: int) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise HarkenError(
                f"Port {port} is in use or not allowed. Leave out `port`, or give another."
            ) from error
        # Accepted connections inherit this. Without it, a small response can be delayed by 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = token_urlsafe(18)
        self.session, self.url = session, f"http://{LOOPBACK}:{self._socket.getsockname()[1]}/{token}/"
        config = uvicorn.Config(
            make_app(session, token),
            log_config=None,
            access_log=False,  # The log would contain the token.
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until the server is closed, or the user presses Ctrl+C."""
        while self._thread.is_alive():
            time.sleep(0.2)  # On Windows, Ctrl+C does not interrupt a join.

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Review at {self.url}"
