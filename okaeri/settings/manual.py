"""Writes docs/settings.md from the settings themselves: `python -m okaeri.settings.manual`."""

import json

from pydantic import BaseModel

from okaeri.settings import Settings
from okaeri.settings.models import Neural, Revisit
from okaeri.settings.operations import Operations
from okaeri.settings.service import Service
from okaeri.settings.sources import ItemMap, Source

_INTRODUCTION = """# Settings

`okaeri.toml` needs only `[events]` with a `path`. An unknown setting is refused. `okaeri init --set
NAME=VALUE` writes any of them. This page is generated from the code by `make docs`.
"""


def manual() -> str:
    sections: list[type[BaseModel]] = [
        Settings,
        Source,
        ItemMap,
        Revisit,
        Neural,
        Operations,
        Service,
    ]
    return "\n".join([_INTRODUCTION, *map(_table, sections)])


def _table(section: type[BaseModel]) -> str:
    lines = [f"## {(section.__doc__ or '').rstrip('.')}", ""]
    lines += ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in section.model_fields.items():
        if field.description:
            default = field.get_default(call_default_factory=True)
            is_unset = field.is_required() or default in (None, "", (), {})
            shown = "" if is_unset else f"`{json.dumps(default)}`"
            lines.append(f"| `{name}` | {shown} | {' '.join(field.description.split())} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(manual(), end="")
