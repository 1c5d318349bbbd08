"""The failures that Okaeri explains in one line, without a traceback."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class OkaeriError(Exception):
    """Something went wrong, and the message says what to do about it."""

    exit_code = 1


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
