"""A version: an immutable folder of parts, and the manifest that vouches for them."""

import fcntl
import json
import os
import shutil
import weakref
import zlib
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from pydantic import BaseModel, ValidationError

from okaeri.errors import VersionError
from okaeri.files import atomic, would_block
from okaeri.models.core.variant import ModelVariant

FORMAT = 1
MANIFEST = "manifest.json"


class Stamp(BaseModel, frozen=True):
    size: int
    crc32: int
    """Against damage, not tampering: it is checked at the speed of the disk."""


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    version: str
    as_of: date
    model_variants: tuple[ModelVariant, ...]
    default: ModelVariant
    files: dict[str, Stamp]
    """By path within the folder."""


def write_version(
    folder: Path,
    parts: Mapping[str, Path],
    as_of: date,
    model_variants: Sequence[ModelVariant],
    default: ModelVariant,
) -> Manifest:
    """Make `folder`, whose name is the version's id, with each part as a subfolder."""
    with atomic(folder) as draft:
        draft.mkdir()
        # Copies, not links: nothing that happens to the cache may reach a version.
        for name, part in parts.items():
            shutil.copytree(part, draft / name, copy_function=shutil.copyfile)
        manifest = Manifest(
            version=folder.name,
            as_of=as_of,
            model_variants=tuple(model_variants),
            default=default,
            files=stamps({name: draft / name for name in parts}),
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1), "utf-8")
    return manifest


def read_manifest(folder: Path) -> Manifest:
    """The manifest alone, without a look at the files that it lists."""
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if content["format"] > FORMAT:
            raise VersionError(
                f"Version {folder.name} has format {content['format']}, and this release reads "
                f"up to {FORMAT}. Upgrade Okaeri, or run `okaeri train` to make a new version."
            )
        return Manifest.model_validate(content)
    except FileNotFoundError:
        raise _damaged(folder, f"{MANIFEST} is missing") from None
    except (ValidationError, ValueError, KeyError, TypeError):
        raise _damaged(folder, f"{MANIFEST} cannot be read") from None


def open_version(folder: Path) -> Manifest:
    """The manifest, once every file has proved to be what was published.

    The version is in use, and safe from pruning, for as long as the manifest is kept.
    """
    manifest = read_manifest(folder)
    pin = (folder / MANIFEST).open("rb")
    weakref.finalize(manifest, pin.close)
    fcntl.flock(pin, fcntl.LOCK_SH)
    for name, stamp in manifest.files.items():
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if _stamp(folder / name) != stamp:
            raise _damaged(folder, f"{name} has changed")
    return manifest


def in_use(folder: Path) -> bool:
    """Whether any process keeps a manifest that `open_version` gave it."""
    return would_block(folder / MANIFEST, fcntl.LOCK_EX)


def stamps(parts: Mapping[str, Path]) -> dict[str, Stamp]:
    """What the manifest of a version with these parts lists."""
    return {
        f"{name}/{file.relative_to(part).as_posix()}": _stamp(file)
        for name, part in sorted(parts.items())
        for file in sorted(part.rglob("*"))
        if file.is_file()
    }


def _stamp(file: Path) -> Stamp:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return Stamp(size=os.fstat(stream.fileno()).st_size, crc32=checksum)


def _damaged(folder: Path, cause: str) -> VersionError:
    return VersionError(
        f"Version {folder.name} is damaged: {cause}. "
        "Run `okaeri train` to make a new one, or `okaeri rollback` to serve an earlier one."
    )
