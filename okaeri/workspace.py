"""A folder that holds `okaeri.toml` and all state."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from okaeri.errors import InputError, explain
from okaeri.settings import Settings

SETTINGS_FILE = "okaeri.toml"


@dataclass(frozen=True)
class Workspace:
    root: Path
    settings: Settings

    @classmethod
    def open(cls, folder: Path | str = ".") -> Workspace:
        root = Path(folder).expanduser().resolve()
        file = root / SETTINGS_FILE
        if not file.is_file():
            raise InputError(
                f"{file} does not exist. Create it with `okaeri init --events PATH`, "
                "or name a workspace with -C."
            )
        try:
            return cls(root, Settings.model_validate(tomllib.loads(file.read_text("utf-8-sig"))))
        except ValidationError as error:
            raise InputError(f"{file}: {explain(error, unknown='unknown setting')}") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{file}: {error}") from None

    @property
    def cache(self) -> Path:
        """All that derives from the user's files. Safe to delete between runs."""
        return self.root / "cache"

    @property
    def versions(self) -> Path:
        return self.root / "versions"

    def now(self) -> datetime:
        """The workspace's wall clock. Every time inside Okaeri is on it, and carries no zone."""
        return datetime.now(ZoneInfo(self.settings.timezone)).replace(tzinfo=None)
