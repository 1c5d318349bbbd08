"""A folder that holds `okaeri.toml` and all state."""

import fcntl
import secrets
import stat
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from okaeri.clock import wall_clock
from okaeri.errors import InputError, explain
from okaeri.settings import Settings
from okaeri.settings.overrides import apply_overrides

SETTINGS_FILE = "okaeri.toml"
SECRET_FILE = "secret"
USER = "okaeri"
"""The name that goes with the secret."""
DEMO_MARK = ".okaeri-demo"


@dataclass(frozen=True)
class Workspace:
    """A site's folder and its settings."""

    root: Path
    settings: Settings

    @classmethod
    def open(
        cls, folder: Path | str = ".", overrides: Mapping[str, Any] | None = None
    ) -> Workspace:
        """Read the settings, and make the folder private to its owner.

        `overrides`, such as `{"neural.max_epochs": 5}`, replace settings of the file.
        """
        root = Path(folder).expanduser().resolve()
        file = root / SETTINGS_FILE
        if not file.is_file():
            raise InputError(
                f"{file} does not exist. Create it with `okaeri init --events PATH`, "
                "or name a workspace with -C."
            )
        make_private(root)
        try:
            document = tomllib.loads(file.read_text("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{file}: {error}") from None
        return cls(root, _validated(document, str(file))).with_overrides(overrides or {})

    def with_overrides(self, overrides: Mapping[str, Any]) -> Workspace:
        """Return the same workspace with some settings replaced. The file is left alone."""
        if not overrides:
            return self
        document = self.settings.model_dump(mode="json", exclude_unset=True)
        apply_overrides(document, overrides)
        return replace(self, settings=_validated(document, "A changed setting is at fault"))

    @property
    def secret(self) -> str:
        """The password for both UIs and the console. The first use makes it."""
        file = self.root / SECRET_FILE
        with suppress(FileNotFoundError):
            if secret := file.read_text("utf-8-sig").strip():
                return secret
        file.touch(0o600)
        with file.open("a", encoding="utf-8") as stream:
            # Processes that start together must all get the same one.
            fcntl.flock(stream, fcntl.LOCK_EX)
            if not (secret := file.read_text("utf-8-sig").strip()):
                secret = secrets.token_hex(16)
                stream.write(f"{secret}\n")
        return secret

    @property
    def cache(self) -> Path:
        """The folder of results that can be computed again. It is safe to delete between runs."""
        return self.root / "cache"

    @property
    def versions(self) -> Path:
        return self.root / "versions"

    @property
    def is_simulated(self) -> bool:
        """Whether `okaeri demo` made it."""
        return (self.root / DEMO_MARK).exists()

    def now(self) -> datetime:
        """Return the present time in the workspace's zone."""
        return self.wall_clock(datetime.now(UTC))

    def wall_clock(self, timestamp: datetime) -> datetime:
        """Return a time as the clocks in the workspace's zone show it."""
        return wall_clock(timestamp, self.settings.timezone)


def make_private(root: Path) -> None:
    """Close a workspace's folder to other accounts, and with it everything inside."""
    mode = root.stat().st_mode
    if mode & stat.S_ISVTX:
        raise InputError(
            f"{root} is shared by all accounts, and a workspace must be private. "
            "Give the workspace a folder of its own, and name that with -C."
        )
    if mode & 0o077:
        # A read-only mount, or a folder that another account chose to share, cannot be changed.
        with suppress(OSError):
            root.chmod(mode & ~0o077)


def _validated(document: dict[str, Any], place: str) -> Settings:
    try:
        return Settings.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error, unknown='unknown setting')}") from None
