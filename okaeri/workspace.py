"""A folder that holds `okaeri.toml` and all state."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from okaeri.clock import wall_clock
from okaeri.errors import InputError, explain
from okaeri.settings import Settings

SETTINGS_FILE = "okaeri.toml"
DEMO_MARK = ".okaeri-demo"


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

    @property
    def is_simulated(self) -> bool:
        """Whether `okaeri demo` made it."""
        return (self.root / DEMO_MARK).exists()

    def now(self) -> datetime:
        return self.wall_clock(datetime.now(UTC))

    def wall_clock(self, timestamp: datetime) -> datetime:
        return wall_clock(timestamp, self.settings.timezone)
