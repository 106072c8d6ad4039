"""Closes what Gradio leaves open: other sites' requests, fetching by URL, and routes the page never uses."""

import json
import re
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOSTS = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
READS = re.compile(
    r"/(|config|theme\.css|favicon\.ico|(assets|static|svelte)/.*)"
    r"|/gradio_api/(file=(/|\w:).*|heartbeat/.*|queue/data|upload_progress|startup-events|app_id|info/?)"
)
CALLS = re.compile(r"/gradio_api/(queue/join|run/[\w-]+|cancel|reset)")
UPLOAD = "/gradio_api/upload"
LONGEST_CALL = 1_000_000  # bytes
# The browser itself then loads nothing from elsewhere.
POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"


def _names_a_url(value: Any) -> bool:
    """Gradio would download a file whose path is a URL."""
    if isinstance(value, dict):
        return "://" in str(value.get("path")) or any(map(_names_a_url, value.values()))
    return isinstance(value, list) and any(map(_names_a_url, value))


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] == "http":
            await self._serve(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            held = await _admit(Request(scope, receive))
        except ValueError, RecursionError, ClientDisconnect:
            refusal = PlainTextResponse("The playground does not take this request.", 403)
            await refusal(scope, receive, send)
            return

        async def replay() -> Message:
            return held.pop() if held else await receive()

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", POLICY)
            await send(message)

        await self.app(scope, replay, send_with_policy)


async def _admit(request: Request) -> list[Message]:
    """The body, if it had to be read. Raises ValueError to refuse."""
    host = request.headers.get("host", "")
    own_origin = f"http://{host}"
    if not HOSTS.fullmatch(host) or request.headers.get("origin", own_origin) != own_origin:
        raise ValueError
    path = request.scope["path"]
    if path == UPLOAD or (request.method in ("GET", "HEAD") and READS.fullmatch(path)):
        return []
    if not CALLS.fullmatch(path) or int(request.headers.get("content-length", "")) > LONGEST_CALL:
        raise ValueError
    body = await request.body()
    if _names_a_url(json.loads(body)):
        raise ValueError
    return [{"type": "http.request", "body": body}]
