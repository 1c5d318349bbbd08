"""Neither UI has a login, and Prefect's API can run code: no other site's page may reach them."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")
# The UIs may talk to their own server alone, and no other page may frame them.
POLICY = b"connect-src 'self' blob: data:; frame-ancestors 'self'"


def same_origin_only(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", POLICY)]
            await send(message)

        if scope["type"] == "lifespan" or _is_welcome(scope):
            await app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            refusal = "This server answers only its own pages, at 127.0.0.1 or localhost."
            await PlainTextResponse(refusal, status_code=403)(scope, receive, send)

    return guarded


def _is_welcome(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    # A site can point its own name at 127.0.0.1, and then counts as the same origin.
    if urlsplit(f"//{host}").hostname not in LOOPBACK:
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    follows_link = scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
    return follows_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
