"""Who may call Okaeri's servers: the check of a request's origin, and HTTP Basic."""

from base64 import b64encode
from collections.abc import Collection
from hmac import compare_digest
from ipaddress import ip_address
from typing import TYPE_CHECKING

from okaeri.workspace import SECRET_FILE, USER

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

Headers = dict[bytes, bytes]

SIGN_IN = f"Sign in as `{USER}`. The password is in the file `{SECRET_FILE}` in the workspace."
# A page may talk to its own server alone, and no other site may frame it.
POLICY = b"connect-src 'self' blob: data:; frame-ancestors 'self'"


def is_loopback(host: str) -> bool:
    """Whether a host name or an address means this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def origin_refusal(headers: Headers, any_host: bool = False) -> str | None:
    """Return why a request may come from another site's page, or None if it cannot."""
    host = headers.get(b"host", b"localhost").decode("latin-1")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    # A site can point its own name at 127.0.0.1, and its pages then have the same origin.
    if not any_host and not is_loopback(name):
        return "Host: must be localhost"
    if b"origin" in headers:
        is_own = headers[b"origin"].decode("latin-1") in (f"http://{host}", f"https://{host}")
    else:
        # Browsers name the origin of every request that is not a GET.
        follows_link = headers.get(b"sec-fetch-dest") == b"document"
        is_own = follows_link or headers.get(b"sec-fetch-site") in (None, b"none", b"same-origin")
    return None if is_own else "Origin: the pages of other sites may not call this server"


def is_signed_in(headers: Headers, secret: str) -> bool:
    """Whether a request carries the workspace's secret, by HTTP Basic."""
    scheme, _, sent = headers.get(b"authorization", b"").partition(b" ")
    expected = b64encode(f"{USER}:{secret}".encode())
    return scheme.lower() == b"basic" and compare_digest(sent.strip(), expected)


def protected(
    app: ASGIApp,
    secret: str,
    *,
    any_host: bool = False,
    open_paths: Collection[str] = (),
    websockets: ASGIApp | None = None,
) -> ASGIApp:
    """Return `app` behind the origin check and the password.

    `any_host` is for a server that listens beyond loopback. `open_paths` can be read without the
    password. `websockets` gets the websockets that come without it, and must ask for it itself.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = (b"content-security-policy", POLICY)
                message["headers"] = [*message.get("headers", ()), policy]
            await send(message)

        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        headers = dict(scope["headers"])
        is_open = scope.get("method") == "GET" and scope["path"] in open_paths
        if reason := origin_refusal(headers, any_host):
            responder = _refusal(403, reason)
        elif is_open or is_signed_in(headers, secret):
            responder = app
        elif websockets and scope["type"] == "websocket":
            responder = websockets
        else:
            responder = _refusal(401, SIGN_IN)
        return await responder(scope, receive, send_with_policy)

    return guarded


def _refusal(status: int, reason: str) -> ASGIApp:
    from starlette.responses import PlainTextResponse

    challenge = {"WWW-Authenticate": 'Basic realm="Okaeri", charset="UTF-8"'}
    return PlainTextResponse(reason, status, challenge if status == 401 else None)
