"""Reads a workspace's `placements.toml`, and keeps the last good one."""

from contextlib import suppress
from pathlib import Path

from okaeri.errors import InputError
from okaeri.files import atomic
from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.serving.catalogue import let_settle
from okaeri.serving.rule_tables import Placement, parse_placements
from okaeri.workspace import Workspace


def placements_file(workspace: Workspace) -> Path:
    return workspace.root / "placements.toml"


def read_placements(
    workspace: Workspace, catalogue: ItemCatalogue | None = None
) -> tuple[dict[str, Placement], str | None]:
    """Every placement and `all`, by name, and what is wrong with the file.

    A bad file gives the last good one. It is good once it has been checked against a catalogue.
    """
    file, last_good = placements_file(workspace), workspace.root / "live" / "placements.toml"
    try:
        let_settle([file])
        content = file.read_bytes()
        placements = parse_placements(content)
        for name, placement in placements.items():
            if catalogue:
                placement.check(name, catalogue)
    except FileNotFoundError:
        with suppress(OSError):
            last_good.unlink()
        return parse_placements(b""), None
    except (InputError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        with suppress(InputError, OSError):
            return parse_placements(
                last_good.read_bytes()
            ), f"{file}: {cause}. The last good one is in force."
        return parse_placements(b""), f"{file}: {cause}. None of its rules are in force."
    with suppress(OSError):
        if catalogue and not (last_good.exists() and last_good.read_bytes() == content):
            with atomic(last_good) as draft:
                draft.write_bytes(content)
    return placements, None


def placement_kinds(workspace: Workspace) -> dict[str, str]:
    """The kind of each placement that a request may name."""
    placements, _ = read_placements(workspace)
    return {name: placement.kind for name, placement in placements.items() if placement.kind}
