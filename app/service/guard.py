"""Who may call the service."""

from __future__ import annotations

import os
from hmac import compare_digest
from ipaddress import ip_address

from okaeri.errors import InputError

KEY_VARIABLE = "OKAERI_API_KEY"
OPEN_PATHS = frozenset({"/health", "/docs", "/openapi.json"})


def api_key(host: str) -> str | None:
    """The key that callers must send, which only a service on loopback may do without."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not is_loopback(host):
        raise InputError(
            f"Serving on {host or 'every address'} needs an API key. Set {KEY_VARIABLE}, for "
            "example to the output of `openssl rand -hex 32`."
        )
    return key or None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(key: str | None, path: str, headers: dict[bytes, bytes]) -> tuple[int, str] | None:
    """The status and the reason, if a request with these headers is not let in."""
    if key is not None:
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        sent = bearer.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        if path in OPEN_PATHS or compare_digest(sent, os.fsencode(key)):
            return None
        return 401, "Authorization: send the API key, as `Bearer KEY`"

    # With no key, a page open in a browser on this machine must be kept out. Its requests carry
    # its origin, or its own host name if it has pointed that name at loopback.
    host = headers.get(b"host", b"localhost").decode("latin-1")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name):
        return 403, f"Host: must be localhost, unless the service has a key in {KEY_VARIABLE}"
    if b"origin" in headers and headers[b"origin"].decode("latin-1") != f"http://{host}":
        return 403, "Origin: pages may not call this service; call it from your site's server"
    return None
