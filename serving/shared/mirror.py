"""Copies what serving needs from the machine that trains, through `versions_url`, to the others.

The store holds `index.json`, which is written last, and the files under keys of their content.
"""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from filelock import FileLock
from pydantic import AfterValidator, BaseModel

from okaeri.errors import InputError, OkaeriError
from okaeri.files import atomic, remove
from okaeri.models.storage.version import MANIFEST, in_use, open_version, read_manifest
from okaeri.serving import catalogue
from okaeri.serving.release_state import pointer_file, serving_version, stored_versions
from okaeri.settings.section import TimeZone
from okaeri.tasks.ingest import has_logs
from okaeri.tasks.runtime.stores import open_store, store_errors
from okaeri.workspace import Workspace

# In the order in which they are copied. The pointer comes last, when all that it needs is there.
_SMALL_FILES = (
    "blocked.txt",
    "live/placements.toml",
    "placements.toml",
    "live/items/accepted.json",
    "ab/tests.json",
    "versions/serving.json",
)


def _stays_inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or not path.parts or ".." in path.parts:
        raise ValueError("a path leaves its folder")
    return name


Name = Annotated[str, AfterValidator(_stays_inside)]


class Index(BaseModel):
    """What is published. Each mapping goes from a file's name to its key in the store."""

    format: Literal[1] = 1
    timezone: TimeZone
    areas: tuple[str, ...]
    version: Name
    version_files: dict[Name, Name]
    items_files: dict[Name, Name]
    small_files: dict[Name, Name]


def is_follower(workspace: Workspace) -> bool:
    """Whether this workspace takes its versions from the store: it has no logs to train on."""
    if not workspace.settings.operations.versions_url:
        return False
    has_trained = (
        pointer_file(workspace).exists() and not catalogue.mirror_index(workspace).exists()
    )
    return not has_trained and not has_logs(workspace)


def refuse_follower(workspace: Workspace) -> None:
    """Refuse a change that the next fetch would undo."""
    if is_follower(workspace):
        raise InputError(
            "This machine has no logs, and follows `operations.versions_url`. "
            "Run the command on the machine that trains."
        )


def synchronise(workspace: Workspace) -> None:
    """Publish what has changed here or, on a follower, fetch what has changed there."""
    if url := workspace.settings.operations.versions_url:
        (workspace.root / "live").mkdir(exist_ok=True)
        with FileLock(workspace.root / "live" / "mirror.lock"):
            if not is_follower(workspace):
                _publish(workspace, url.rstrip("/"))
                return
            try:
                _fetch(workspace, url.rstrip("/"))
            finally:
                _adopt_settings(workspace)


def _adopt_settings(workspace: Workspace) -> None:
    """Take on the time zone and the areas of the machine that trains."""
    if index := _fetched(workspace):
        published = index.model_dump(include={"timezone", "areas"})
        # In place, so that a server which was started before the first version follows too.
        object.__setattr__(workspace, "settings", workspace.settings.model_copy(update=published))


def _publish(workspace: Workspace, url: str) -> None:
    remove(catalogue.mirror_index(workspace))
    if (version := serving_version(workspace)) is None:
        return
    with suppress(OkaeriError):
        catalogue.accept_items(workspace)
    folder, items = workspace.versions / version, catalogue.last_accepted_items(workspace)
    manifest = read_manifest(folder)
    objects: dict[str, Path | bytes] = {}

    def key(content: Path | bytes, identity: object = None) -> str:
        digest = sha256(content if isinstance(content, bytes) else repr(identity).encode())
        objects[digest.hexdigest()] = content
        return digest.hexdigest()

    small = {name: workspace.root / name for name in _SMALL_FILES}
    catalogue.let_settle([file for file in small.values() if file.exists()])
    index = Index(
        timezone=workspace.settings.timezone,
        areas=workspace.settings.areas,
        version=version,
        version_files={n: key(folder / n, (version, n, at)) for n, at in manifest.files.items()}
        | {MANIFEST: key((folder / MANIFEST).read_bytes())},
        items_files={items.name: key(items, (items.name, items.stat().st_mtime_ns))}
        if items
        else {},
        small_files={name: key(file.read_bytes()) for name, file in small.items() if file.exists()},
    ).model_dump_json()
    last = workspace.root / "live" / "published.txt"
    if last.exists() and last.read_text("utf-8") == url + index:
        return
    store, top = open_store(url)
    with store_errors(url):
        store.makedirs(f"{top}/objects", exist_ok=True)
        stored = {PurePosixPath(path).name for path in store.find(f"{top}/objects")}
        for name in objects.keys() - stored:
            content, draft = objects[name], f"{top}/objects/{name}.unfinished"
            if isinstance(content, bytes):
                store.pipe_file(draft, content)
            else:
                store.put_file(str(content), draft)
            store.mv(draft, f"{top}/objects/{name}")
        store.pipe_file(f"{top}/index.unfinished", index.encode())
        store.mv(f"{top}/index.unfinished", f"{top}/index.json")
        for name in stored - objects.keys():
            with suppress(FileNotFoundError):
                store.rm_file(f"{top}/objects/{name}")
    with atomic(last) as draft_file:
        draft_file.write_text(url + index, "utf-8")


def _fetch(workspace: Workspace, url: str) -> None:
    store, top = open_store(url)
    with store_errors(url):
        if not store.exists(f"{top}/index.json"):
            raise OkaeriError(f"Nothing is published at {url} yet.")
        index = Index.model_validate_json(store.cat_file(f"{top}/index.json"))
        if index != (last := _fetched(workspace)):
            _fetch_files(workspace, store, f"{top}/objects", index, last)
    for version in stored_versions(workspace):
        if version != index.version and not in_use(workspace.versions / version):
            remove(workspace.versions / version)


def _fetch_files(
    workspace: Workspace, store: Any, objects: str, index: Index, last: Index | None
) -> None:
    folder, items = workspace.versions / index.version, workspace.root / "live" / "items"
    if last is None or last.version_files != index.version_files:
        with atomic(folder) as draft:
            for name, key in index.version_files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                store.get_file(f"{objects}/{key}", str(draft / name))
            open_version(draft)
            remove(folder)
    for name, key in index.items_files.items():
        if last is None or last.items_files.get(name) != key:
            with atomic(items / name) as draft:
                store.get_file(f"{objects}/{key}", str(draft))
    small = {name: store.cat_file(f"{objects}/{key}") for name, key in index.small_files.items()}
    # The mark of a follower comes before its pointer, or it would pass for a machine that trains.
    catalogue.mirror_index(workspace).touch()
    for name in _SMALL_FILES:
        file = workspace.root / name
        if name not in small:
            remove(file)
        elif not file.exists() or file.read_bytes() != small[name]:
            with atomic(file) as draft:
                draft.write_bytes(small[name])
    for file in items.glob("*.parquet"):
        if file.name not in index.items_files:
            remove(file)
    with atomic(catalogue.mirror_index(workspace)) as draft:
        draft.write_text(index.model_dump_json(), "utf-8")


def _fetched(workspace: Workspace) -> Index | None:
    try:
        return Index.model_validate_json(catalogue.mirror_index(workspace).read_bytes())
    except FileNotFoundError, ValueError:
        return None
