"""Keep every other web page, and every other user of this computer, away from the survey."""

import re
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 1 << 20

# Any port, since one that is forwarded over SSH may have another number.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    """Serve `app` under /TOKEN/ alone. The token is in the path, so every picture and script needs it too."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http":
            await (_refusal(scope, token) or app)({**scope, "root_path": f"/{token}"}, receive, send_safely)

    return guard


def _refusal(scope: Scope, token: str) -> PlainTextResponse | None:
    headers = Headers(scope=scope)
    host, length = headers.get("host", ""), headers.get("content-length", "0")
    # A name that is not ours means that someone has pointed their own at this computer.
    if not _OWN_HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
        return PlainTextResponse("Only the review page itself may use this server.", 403)
    if not compare_digest(scope["path"][1:].partition("/")[0].encode(errors="replace"), token.encode()):
        return PlainTextResponse(
            "Open the whole address that `harken review` printed when it last started.", 403
        )
    if "transfer-encoding" in headers or int(length) > MAX_BODY_BYTES:
        return PlainTextResponse(
            f"A request must state its length, of {MAX_BODY_BYTES:,} bytes at most.", 413
        )
    return None
