"""Opens object stores and PostgreSQL. Credentials come from the environment."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from okaeri.errors import InputError, OkaeriError, UnreachableError


def open_store(url: str) -> tuple[Any, str]:
    """Return fsspec's file system for a URL such as `s3://bucket/logs`, and the path within it."""
    try:
        return import_module("fsspec").url_to_fs(url, skip_instance_cache=True)
    except ImportError as error:
        advice = (
            "In a clone of Okaeri, run pip install '.[s3]'"
            if url.startswith("s3")
            else str(error).rstrip(".")
        )
        raise InputError(f"{url} needs a package that is not installed. {advice}.") from None
    except ValueError:
        raise InputError(f"{url} is of no known kind of store, such as s3://.") from None


@contextmanager
def store_errors(url: str) -> Iterator[None]:
    """Explain the failure of a call to an object store in one line."""
    try:
        yield
    except OkaeriError:
        raise
    except FileNotFoundError:
        raise InputError(f"{url} does not exist. Check the address.") from None
    except PermissionError:
        raise InputError(f"{url} is forbidden. Check the credentials in the environment.") from None
    except Exception as error:  # Each store's client has errors of its own.
        raise UnreachableError(f"{url} could not be reached: {_first_line(error)}") from None


@contextmanager
def open_database(url: str) -> Iterator[Any]:
    """Yield an ADBC cursor in one transaction, which is committed if the block succeeds."""
    try:
        adbc = import_module("adbc_driver_postgresql.dbapi")
    except ImportError:
        raise InputError(
            f"{url} needs a package that is not installed. "
            "In a clone of Okaeri, run pip install '.[postgres]'."
        ) from None
    try:
        connection = adbc.connect(url)
    except adbc.Error as error:
        raise UnreachableError(f"{url} could not be reached: {_first_line(error)}") from None
    try:
        with connection, connection.cursor() as cursor:
            yield cursor
            connection.commit()
    except (adbc.Error, OSError) as error:
        # Only errors of class 42, about names, syntax and rights, never quote a cell.
        state = getattr(error, "sqlstate", None) or "unknown"
        if state.startswith("42"):
            raise InputError(f"{url} refused the statement: {_first_line(error)}") from None
        raise OkaeriError(
            f"{url} failed on the statement (SQLSTATE {state}).", excerpt=_first_line(error)
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
