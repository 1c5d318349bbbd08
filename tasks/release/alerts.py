"""Sends a message to `operations.alert_url`."""

from contextlib import suppress

from okaeri.errors import OkaeriError
from okaeri.workspace import Workspace

TIMEOUT_SECONDS = 10


def send_alert(workspace: Workspace, text: str) -> None:
    """Send it through Apprise, or post it as JSON to a web address that Apprise does not know."""
    if (secret := workspace.settings.operations.alert_url) is None:
        return
    import httpx
    from apprise import Apprise

    url, title = secret.get_secret_value(), f"Okaeri: {workspace.root.name}"
    if (services := Apprise()).add(url):
        if services.notify(text, title):
            return
    else:
        with suppress(httpx.HTTPError, httpx.InvalidURL):
            message = {"title": title, "message": text}
            if httpx.post(url, json=message, timeout=TIMEOUT_SECONDS).is_success:
                return
    # The address is a credential, and any library's error would quote it.
    raise OkaeriError("An alert could not be sent. Check operations.alert_url.")
