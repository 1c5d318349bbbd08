"""One source of the settings: its files, and which of their columns are ours."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

from okaeri.errors import InputError
from okaeri.settings.sources import Source
from okaeri.tasks.ingest.names import OPTIONAL, REQUIRED, candidates, fold, untyped
from okaeri.tasks.ingest.table import distinct
from okaeri.workspace import SETTINGS_FILE

_DATA = re.compile(
    r"\.(csv|tsv|txt|tab|jsonl?|ndjson|parquet|pq|xlsx|inter|item|user|gz)$|^[^.]+$", re.IGNORECASE
)
_OUR_WORDS = ("extras", "fault", "file_index", "file_row_number")
_NO_DATA = re.compile(r"[._~]|readme|licen[cs]e|manifest|thumbs\.db|okaeri\.toml", re.IGNORECASE)


@dataclass(frozen=True)
class Origin:
    kind: str
    """events, searches, items, users, or the counts that `smooth` takes."""
    source: Source
    root: Path
    areas: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.source.path or f"The sql of [{self.kind}]"

    def files(self) -> tuple[list[Path], list[Path]]:
        """The files to read, in order of name, and those passed over for their suffix."""
        pattern = Path(self.source.path).expanduser()
        path = self.root / pattern
        if path.is_file():
            return [path], []
        matches = glob.glob(str(pattern), root_dir=self.root, recursive=True)  # noqa: PTH207
        tops = [path] if path.is_dir() else [self.root / match for match in matches]
        found = sorted({file for top in tops for file in _walk(top)})
        if files := [file for file in found if _DATA.search(file.name)]:
            return files, sorted(set(found) - set(files))
        problem = (
            "holds no CSV, TSV, JSON Lines, Parquet or xlsx file" if tops else "does not exist"
        )
        raise InputError(f"{path} {problem}. Check the path given for the {self.kind}.")

    def label(self, file: Path) -> str:
        return str(file.relative_to(self.root) if file.is_relative_to(self.root) else file)

    def how_to_set(self, setting: str, value: str) -> str:
        if self.kind == "counts":
            return f"pass --{setting} {value}"
        return (
            f'set {setting} = "{value}" under [{self.kind}] in {SETTINGS_FILE} '
            f"(with init: --set {self.kind}.{setting}={value})"
        )

    def fits(self, columns: list[str]) -> dict[str, list[str]]:
        """For each of our columns, those among `columns` that may be it."""
        chosen = self.source.columns
        free = [column for column in columns if column not in chosen.values()]
        fits = {}
        for ours in (*REQUIRED[self.kind], *OPTIONAL[self.kind]):
            if ours not in chosen:
                fits[ours] = candidates(self.kind, ours, free)
            elif chosen[ours] in columns:
                fits[ours] = [chosen[ours]]
            elif chosen[ours]:
                fits[ours] = [name for name in columns if fold(name) == fold(chosen[ours])]
        return fits

    def recognise(self, columns: list[str], label: str) -> dict[str, str]:
        """The column that stands for each of ours, or the flag that would settle it."""
        fits = self.fits(columns)
        known = (*REQUIRED[self.kind], *OPTIONAL[self.kind])
        for ours in self.source.columns.keys() - known:
            raise InputError(
                f"{self.kind}.columns.{ours} is no column of ours; they are {', '.join(known)}."
            )
        for ours in known:
            found = fits.get(ours, [])
            advice = "Add it" if self.kind == "counts" else "To say which it is, "
            if self.kind != "counts":
                advice += self.how_to_set(f"columns.{ours}", found[0] if found else "NAME")
            if len(found) > 1:
                raise InputError(f"{label}: {ours} could be {' or '.join(found)}. {advice}.")
            has_cookie = ours == "user_id" and fits.get("anonymous_id")
            if not found and ours in REQUIRED[self.kind] and not has_cookie:
                # Without a header, the first row of a search log would be somebody's query.
                private = self.kind == "searches" and not any(fits.values())
                among = "" if private else f" among {', '.join(name[:40] for name in columns[:40])}"
                wanted = self.source.columns.get(ours) or ours
                raise InputError(f"{label}: there is no column for {wanted}{among}. {advice}.")
        return {ours: found[0] for ours, found in fits.items() if found}

    def extras(self, columns: list[str], recognised: dict[str, str]) -> dict[str, str | None]:
        """The further columns to keep: the name that each is kept under, and its name here."""
        if self.kind == "counts":
            return {name: name for name in columns}
        others = [name for name in columns if name not in recognised.values()]
        if self.kind == "searches":
            by_fold = {fold(name): name for name in others}
            return {area: by_fold.get(fold(area)) for area in self.areas}
        if self.kind == "events":
            return {}
        areas = {fold(area): area for area in self.areas}
        taken = [*REQUIRED[self.kind], *OPTIONAL[self.kind], *_OUR_WORDS]
        wanted = [areas.get(fold(name), untyped(name)) for name in others]
        return dict(zip(distinct([*taken, *wanted])[len(taken) :], others, strict=True))


def _walk(path: Path) -> list[Path]:
    if _NO_DATA.match(path.name) and not path.is_dir():
        return []
    if not path.is_dir():
        return [path]
    inside = [entry for entry in path.iterdir() if not entry.name.startswith((".", "_"))]
    if (path / SETTINGS_FILE).exists() or (path / "cache" / "ingest").exists():
        inside = [entry for entry in inside if not entry.is_dir()]
    return [file for entry in inside for file in _walk(entry)]
