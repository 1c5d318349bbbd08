"""The `okaeri` command."""

import gc
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from okaeri.app.commands import (
    ab,
    data,
    demo,
    forget,
    items,
    operate,
    recommend,
    results,
    serve,
    smooth,
    train,
)
from okaeri.app.terminal import progress
from okaeri.errors import OkaeriError, without_secrets
from okaeri.interrupts import interruptible, stop_on_signals
from okaeri.tasks.runtime.memory import tune_memory

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # A traceback's local variables could show search queries.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (demo, data, train, recommend, smooth, operate, serve, items, results, ab, forget):
    app.add_typer(group.app)


@app.callback()
def choose_workspace(
    context: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Option("-C", metavar="DIR", help="The workspace; the current folder if unset."),
    ] = None,
) -> None:
    """Nightly recommendations from a site's log exports.

    \b
    Examples:
      okaeri demo
      okaeri -C site init --events logs/
      okaeri -C site train
      okaeri -C site recommend --user u7
    """
    context.obj = folder


def main() -> None:
    tune_memory()
    stop_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Under cron the locale may be ASCII, and titles and ids need not be.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        with interruptible():
            app(prog_name="okaeri")
    except KeyboardInterrupt:
        sys.exit(130)
    except OkaeriError as error:
        for line in f"okaeri: {error} {error.excerpt}".rstrip().split("\n"):
            progress(line)
        sys.exit(error.exit_code)
    except OSError as error:
        progress(without_secrets(f"okaeri: {error}"))
        sys.exit(1)
    finally:
        # On its way out, Python would search every object for garbage, for a second.
        # But Triton, which PyTorch may import, would print pages about the leak.
        if "triton" not in sys.modules:
            gc.freeze()
