"""Settings that are given outside `okaeri.toml`, as in `--set neural.max_epochs=5`."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from okaeri.errors import InputError


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Return the value for each dotted name. It stays text, unless it is a TOML list."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (piece.strip() for piece in assignment.partition("="))
        if not name or not equals:
            raise InputError(f"--set {assignment}: write it as in --set neural.max_epochs=5")
        overrides[name] = text
        if text.startswith("[") and ".columns." not in name:
            with suppress(tomllib.TOMLDecodeError):
                overrides[name] = tomllib.loads(f"value = {text}")["value"]
    return overrides


def apply_overrides(document: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """Change a parsed `okaeri.toml` in place. A name is dotted, or its value is a table."""
    for name, value in overrides.items():
        # The third piece is one of the user's own names, and may hold dots.
        for key in reversed(name.split(".", 2)):
            value = {key: value}
        _merge(document, value)


def _merge(table: dict[str, Any], changes: Mapping[str, Any]) -> None:
    """Merge nested tables. In a list of tables, such as `[[events]]`, each one is changed."""
    for key, value in changes.items():
        old = table.get(key)
        tables: list[Any] = old if isinstance(old, list) else [old]
        if isinstance(value, Mapping) and tables and all(isinstance(one, dict) for one in tables):
            for one in tables:
                _merge(one, value)
        else:
            table[key] = value
