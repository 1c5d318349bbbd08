"""Turns any failure into one line that is safe to store."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import httpx

from okaeri.errors import OkaeriError, UnreachableError, without_secrets

_FORESEEN = (OkaeriError, OSError, duckdb.IOException, duckdb.OutOfMemoryException)


def explained(error: Exception) -> OkaeriError:
    """The error as Okaeri reports it. The text of an unforeseen one might quote the logs."""
    if isinstance(error, httpx.HTTPError):
        return _of_prefect(error)
    if not isinstance(error, _FORESEEN):
        frames = traceback.extract_tb(error.__traceback__)
        places = "".join(f" at {Path(one.filename).name}:{one.lineno}" for one in frames[-1:])
        return OkaeriError(
            f"An unforeseen {type(error).__name__} was raised{places}. "
            "`okaeri train` shows the details in a terminal.",
            excerpt="\n" + without_secrets("".join(traceback.format_exception(error))),
        )
    cause = str(error).partition("\n")[0]
    if re.search("No space left|disk is full", cause):
        return OkaeriError("The disk is full. Free some space, and run again.")
    return error if isinstance(error, OkaeriError) else OkaeriError(cause)


@contextmanager
def in_one_line() -> Iterator[None]:
    """Raise any error in the block as `explained` words it."""
    try:
        yield
    except Exception as error:
        raise explained(error) from None


def _of_prefect(error: httpx.HTTPError) -> OkaeriError:
    if not isinstance(error, httpx.HTTPStatusError):
        return UnreachableError(f"The Prefect server does not answer ({type(error).__name__}).")
    status = error.response.status_code
    if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        return OkaeriError(
            f"The Prefect server refused the credentials ({status}). "
            "Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
        )
    return OkaeriError(f"The Prefect server failed ({status}). Check its log, and its disk.")
