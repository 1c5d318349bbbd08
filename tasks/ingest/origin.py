"""One source of the settings, and the files that it names."""

import glob
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, Self

from okaeri.errors import InputError
from okaeri.settings.sources import Source
from okaeri.tasks.ingest.names import OPTIONAL, REQUIRED
from okaeri.workspace import SETTINGS_FILE, Workspace

_TABLE = re.compile(
    r"\.(csv|tsv|txt|tab|jsonl?|ndjson|parquet|pq|xlsx|inter|item|user|gz)$|^[^.]+$", re.IGNORECASE
)
_NO_DATA = re.compile(
    r"[.~].*|_[^.]*|(readme|licen[cs]e)(\.md|\.txt)?|manifest(\.json)?|thumbs\.db|okaeri\.toml",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Origin:
    """A source, with what reading it needs to know of the workspace."""

    kind: str
    """events, searches, items, users, an item_map, or the counts that `smooth` takes."""
    source: Source
    root: Path
    areas: tuple[str, ...] = ()
    number: int | None = None
    """Its place among several `[[events]]`, counted from 1."""
    from_events: bool = False
    """Whether these are the items that a log of events describes, and so no catalogue."""
    changed_since: float | None = None
    """If set, only the files written since this Unix time are read, and they may be growing."""
    labels: Mapping[Path, str] = field(default_factory=dict)
    """What messages call the files that are copies of something elsewhere."""

    @property
    def name(self) -> str:
        return self.source.name(self.kind)

    @property
    def is_log(self) -> bool:
        return self.kind in ("events", "searches")

    @property
    def columns(self) -> tuple[str, ...]:
        """Our columns for this kind of source."""
        return (*REQUIRED[self.kind], *OPTIONAL[self.kind])

    @property
    def has_local_files(self) -> bool:
        return bool(self.source.path) and not self.source.is_url

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, source=self.source.model_copy(update=settings))

    def files(self) -> tuple[list[Path], list[Path]]:
        """Return the files to read, in order of name, and those that are passed over."""
        pattern = Path(self.source.path).expanduser()
        path = self.root / pattern
        if path.is_file():
            return [path], []
        matches = glob.glob(str(pattern), root_dir=self.root, recursive=True)  # noqa: PTH207
        tops = [path] if path.is_dir() else [self.root / match for match in matches]
        found = {file for top in tops for file in _walk(top)}
        return self.tables_among(found, str(path), exists=bool(tops))

    def tables_among[P: PurePath](
        self, found: Iterable[P], place: str, exists: bool
    ) -> tuple[list[P], list[P]]:
        """Return the files that are tables, in order of name, and the others."""
        found = sorted(found)
        if files := [file for file in found if _TABLE.search(file.name) and file.name[0] != "_"]:
            return files, sorted(set(found) - set(files))
        problem = "holds no CSV, TSV, JSON Lines, Parquet or xlsx file"
        hint = f", or name a file such as {found[0].name} itself" if found else ""
        raise InputError(
            f"{place} {problem if exists else 'does not exist'}. Check the path given for the "
            f"{self.kind}{hint}."
        )

    def label(self, file: Path) -> str:
        """Return what messages call one of the files."""
        short = file.relative_to(self.root) if file.is_relative_to(self.root) else file
        return self.labels.get(file, str(short))

    def wrong_encoding(self, label: str) -> InputError:
        return InputError(
            f"{label} is not {self.source.encoding} text, or is cut short. Name its encoding, "
            f"such as cp932, cp1252 or utf-16: {self.how_to_set('encoding', 'NAME')}."
        )

    def how_to_set(self, setting: str, value: str | list[str]) -> str:
        """Return the end of a sentence that tells the user how to give this source a setting."""
        if self.kind == "counts":
            return f"pass --{setting} {value}" if setting == "encoding" else "add one"
        written = json.dumps(value, ensure_ascii=False)
        section = f"[[events]] number {self.number}" if self.number else f"[{self.kind}]"
        name = ".".join(map(str, filter(None, (self.kind, self.number, setting))))
        flag = f"{name}={value if isinstance(value, str) else written}"
        flag = f"'{flag}'" if re.search(r"[\s\[$()#]", flag) else flag
        in_file = f"set {setting} = {written} under {section} in {SETTINGS_FILE}"
        return f"{in_file} (with init: --set {flag})"


def origins(workspace: Workspace, kind: str) -> list[Origin]:
    """Return the workspace's sources of this kind."""
    sources = workspace.settings.sources(kind)
    areas = workspace.settings.areas if kind in ("searches", "items") else ()
    return [
        Origin(kind, source, workspace.root, areas, number if len(sources) > 1 else None)
        for number, source in enumerate(sources, 1)
    ]


def is_hidden(relative: PurePath) -> bool:
    """Whether a file below a source's folder is no data, such as `_SUCCESS` or `.git/config`."""
    in_hidden_folder = any(folder.startswith((".", "_")) for folder in relative.parts[:-1])
    return in_hidden_folder or bool(_NO_DATA.fullmatch(relative.name))


def _walk(path: Path) -> list[Path]:
    if not path.is_dir():
        return [] if is_hidden(PurePath(path.name)) else [path]
    is_workspace = (path / SETTINGS_FILE).exists() or (path / "cache" / "ingest").exists()
    inside = [
        entry
        for entry in path.iterdir()
        if not (entry.is_dir() and (is_workspace or entry.name.startswith((".", "_"))))
        and not (is_workspace and _is_workspace_file(entry))
    ]
    return [file for entry in inside for file in _walk(entry)]


def _is_workspace_file(file: Path) -> bool:
    return file.name in ("secret", "serving.json") or file.suffix in (".toml", ".db", ".lock")
