"""Short names for what went into a cached result."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from pydantic_core import to_json

import okaeri


def digest(*values: object) -> str:
    return sha256(to_json(values)).hexdigest()[:24]


@cache
def code_digest(*folders: str) -> str:
    """Of the code in these folders of Okaeri: an upgrade is a change of input too."""
    root = Path(okaeri.__file__).parent
    files = sorted(
        file
        for folder in folders or ("models", "sql", "tasks")
        for file in (root / folder).rglob("*")
        if file.suffix in (".py", ".sql")
    )
    return digest([sha256(file.read_bytes()).hexdigest() for file in files])
