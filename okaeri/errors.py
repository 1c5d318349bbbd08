"""The failures that Okaeri explains in one line, without a traceback."""

import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_URL_LOGIN = re.compile(r"(?<=://)\S*@")
_URL_QUERY = re.compile(r"(://[^\s?]*)\?\S+=[^\s'\")]*")
_SECRET_NAME = re.compile("PASSWORD|PASSWD|SECRET|TOKEN|_KEY|AUTH_STRING", re.IGNORECASE)
_SECRET_PAIR = re.compile(rf"((?:{_SECRET_NAME.pattern})=)[^\s&;]+", re.IGNORECASE)
_SHORTEST_SECRET = 6


class OkaeriError(Exception):
    """A failure whose message says what to do about it.

    The message is stored, so it holds no cell of a user's file. A sentence that quotes cells goes
    into `excerpt`, which only the terminal shows.
    """

    exit_code = 1
    is_recorded = False
    """Whether it is in the release history already, so that it is reported once."""

    def __init__(self, message: str, excerpt: str = "") -> None:
        super().__init__(without_secrets(message))
        self.excerpt = excerpt


class UnreachableError(OkaeriError):
    """A server did not answer, so the same call may succeed later."""


class InputError(OkaeriError):
    """A file, setting or request is at fault. The message names the place and the cause."""

    exit_code = 2


class VersionError(OkaeriError):
    """A version is damaged, or of a format that this release does not know."""


def explain(error: ValidationError, unknown: str = "unknown field") -> str:
    """Name the first invalid field and its fault, but not its value, which may be private."""
    fault = error.errors()[0]
    place = ".".join(str(part) for part in fault["loc"])
    cause = unknown if fault["type"] == "extra_forbidden" else fault["msg"]
    cause = cause.removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause


def without_secrets(text: str) -> str:
    """The text without the logins and queries of URLs, and without the environment's passwords."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            text = text.replace(value, "***")
    return _SECRET_PAIR.sub(r"\1***", _URL_QUERY.sub(r"\1", _URL_LOGIN.sub("", text)))
