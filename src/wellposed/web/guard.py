"""Refuses other sites' requests, and tells the browser to load nothing from elsewhere."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOSTS = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # nothing of a visit outlasts it, and an upgrade brings its own scripts
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = PlainTextResponse("The playground does not take this request.", 403)
        answer = self.app if _is_own(Headers(scope=scope)) else refusal
        await answer(scope, receive, send_with_policy)


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")
    origin = f"http://{host}"
    return bool(HOSTS.fullmatch(host)) and headers.get("origin", origin) == origin
