"""Short hashes of values, code and files, which name the results in the cache."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from hashlib import sha256
from pathlib import Path

from pydantic_core import to_json

from okaeri.errors import InputError
from okaeri.files import atomic

SETTLED_SECONDS = 2
_BLOCK = 2**22


def digest(*values: object) -> str:
    """Return a hash of anything that can be written as JSON."""
    return sha256(to_json(values)).hexdigest()[:24]


@cache
def code_digest(*folders: str) -> str:
    """Return a hash of the code in these folders of Okaeri, since an upgrade changes results."""
    root = Path(__file__).parents[2]
    files = sorted(root.glob("*.py")) + sorted(
        file
        for folder in folders or ("models", "sql", "tasks")
        for file in (root / folder).rglob("*")
        if file.suffix in (".py", ".sql")
    )
    return digest([sha256(file.read_bytes()).hexdigest() for file in files])


def file_stamp(file: Path) -> tuple[int, ...]:
    """Return what changes whenever the file is written."""
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digests(files: list[Path], memo: Path) -> list[str]:
    """Return a hash of each file's content. `memo` spares hashing an untouched file again."""
    try:
        known = json.loads(memo.read_bytes())
    except FileNotFoundError, ValueError:
        known = {}
    settled, digests = {}, []
    for file in files:
        stamp = str(file_stamp(file))
        digests.append(known.get(stamp) or _content_digest(file))
        # Two writes within one tick of the file system's clock would share a stamp.
        if time.time() - file.stat().st_ctime > SETTLED_SECONDS:
            settled[stamp] = digests[-1]
    if settled != known:
        with atomic(memo) as draft:
            draft.write_text(json.dumps(settled))
    return digests


def _content_digest(file: Path) -> str:
    """Hash the file by blocks, so that several cores share the work."""
    try:
        content = file.open("rb")
    except PermissionError:
        raise InputError(f"{file} may not be read by this user. Check its permissions.") from None
    with content, ThreadPoolExecutor(4) as pool:
        starts = range(0, file.stat().st_size, _BLOCK)
        blocks = pool.map(lambda at: sha256(os.pread(content.fileno(), _BLOCK, at)), starts)
        return digest([block.hexdigest() for block in blocks])
