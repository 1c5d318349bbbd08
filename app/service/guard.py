"""The service's API key."""

import os
from hmac import compare_digest

from okaeri.app.guard import Headers, is_loopback, origin_refusal
from okaeri.errors import InputError

KEY_VARIABLE = "OKAERI_API_KEY"
OPEN_PATHS = frozenset({"/health", "/docs", "/openapi.json"})
STATIC_FILES = "/docs/static"


def api_key(host: str) -> str | None:
    """Return the key that callers must send. Only a service on loopback may have none."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not is_loopback(host):
        raise InputError(
            f"Serving on {host or 'every address'} needs an API key. Set {KEY_VARIABLE}, for "
            "example to the output of `openssl rand -hex 32`."
        )
    return key or None


def refusal(key: str | None, path: str, headers: Headers) -> tuple[int, str] | None:
    """Return the status and the reason for refusing a request, or None to let it in."""
    if key is None:
        reason = origin_refusal(headers)
        advice = f"Call the service from your site's server, or give it a key in {KEY_VARIABLE}."
        return (403, f"{reason}. {advice}") if reason else None
    scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
    sent = bearer.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
    is_open = path in OPEN_PATHS or path.startswith(f"{STATIC_FILES}/")
    if is_open or compare_digest(sent, os.fsencode(key)):
        return None
    return 401, "Authorization: send the API key, as `Bearer KEY`"
