"""A version: an immutable folder of artifacts, with a manifest that holds their checksums."""

import fcntl
import json
import os
import shutil
import weakref
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from okaeri.errors import VersionError
from okaeri.files import atomic, remove, would_block
from okaeri.models.core.variant import ModelVariant

FORMAT = 2
MANIFEST = "manifest.json"


class Stamp(BaseModel, frozen=True):
    size: int
    crc32: int
    """It finds damage, and is quick to check. It is no guard against tampering."""


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    version: str
    as_of: date
    model_variants: tuple[ModelVariant, ...] = Field(
        validation_alias=AliasChoices("model_variants", "choices")
    )
    """Format 1 calls them `choices`."""
    default: ModelVariant
    files: dict[str, Stamp]
    """By path within the folder."""


def write_version(
    folder: Path,
    artifacts: Mapping[str, Path],
    as_of: date,
    model_variants: Sequence[ModelVariant],
    default: ModelVariant,
) -> Manifest:
    """Make `folder`, whose name is the version's id, with each artifact as a subfolder."""
    manifest = Manifest(
        version=folder.name,
        as_of=as_of,
        model_variants=tuple(model_variants),
        default=default,
        files={},
    )
    return _write(folder, artifacts, manifest, FORMAT)


def _write(
    folder: Path, artifacts: Mapping[str, Path], manifest: Manifest, from_format: int
) -> Manifest:
    with atomic(folder) as draft:
        draft.mkdir()
        # Copies, not links: nothing that happens to the cache may reach a version.
        sources = _files(artifacts)
        for name in (*artifacts, *map(os.path.dirname, sources)):
            (draft / name).mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor() as pool:
            list(pool.map(shutil.copyfile, sources.values(), (draft / name for name in sources)))
        if from_format < FORMAT:
            from okaeri.models.storage.migration import migrate

            migrate(draft, from_format)
        files = stamps({artifact.name: artifact for artifact in draft.iterdir()})
        manifest = manifest.model_copy(update={"format": FORMAT, "files": files})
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
    except ValidationError, ValueError, KeyError, TypeError:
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


def open_artifacts(folder: Path) -> dict[str, Path]:
    """A version's folders by name. An older format is migrated once, into a copy inside it."""
    manifest = read_manifest(folder)
    if manifest.format < FORMAT:
        from filelock import FileLock

        copy = folder / f"format-{FORMAT}"
        with FileLock(folder / ".migration.lock"):
            try:
                open_version(copy)
            except VersionError:
                remove(copy)
                _write(copy, _artifacts(folder, manifest), manifest, manifest.format)
        return open_artifacts(copy)
    return _artifacts(folder, manifest)


def _artifacts(folder: Path, manifest: Manifest) -> dict[str, Path]:
    names = (file.partition("/")[0] for file in manifest.files)
    return {name: folder / name for name in names}


def in_use(folder: Path) -> bool:
    """Whether any process keeps a manifest that `open_version` gave it."""
    return would_block(folder / MANIFEST, fcntl.LOCK_EX)


def stamps(artifacts: Mapping[str, Path]) -> dict[str, Stamp]:
    """The size and checksum of each file in these folders."""
    files = _files(artifacts)
    with ThreadPoolExecutor() as pool:
        return dict(zip(files, pool.map(_stamp, files.values()), strict=True))


def _files(artifacts: Mapping[str, Path]) -> dict[str, Path]:
    """Each file in these folders, by its path within a version."""
    return {
        f"{name}/{file.relative_to(artifact).as_posix()}": file
        for name, artifact in sorted(artifacts.items())
        for file in sorted(artifact.rglob("*"))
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
