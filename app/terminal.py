"""What commands share: the chosen workspace, results on stdout and progress on stderr."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from okaeri.workspace import Workspace

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_FOLLOWERS_COMMANDS = ("serve", "recommend")
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def open_workspace(context: typer.Context) -> Workspace:
    """The command's workspace. A shared one is synchronised before and after the command."""
    from okaeri.workspace import Workspace

    workspace = Workspace.open(context.obj or ".")
    if not workspace.settings.is_shared:
        return workspace

    from okaeri.serving.shared import following, mirror

    if context.info_name not in _FOLLOWERS_COMMANDS:
        mirror.refuse_follower(workspace)
    if not mirror.is_follower(workspace):
        context.call_on_close(lambda: mirror.synchronise(workspace))
    return following.synchronised(workspace)


def printable(text: object) -> str:
    """The text without the control characters that a terminal would act on."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def progress(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, ensure_ascii=False, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD if sys.stdout.isatty() else None, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(cell)) for cell in row))
    # A pipe has no width to wrap at.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as padded:
        console.print(table)
    print(re.sub(" +$", "", padded.get(), flags=re.MULTILINE), end="")
