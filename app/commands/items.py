"""`okaeri items`"""

import typer

from okaeri.app.terminal import open_workspace, progress
from okaeri.errors import InputError

app = typer.Typer()
items = typer.Typer(no_args_is_help=True, help="Confirm an items file that is being held back.")
app.add_typer(items, name="items")


@items.command()
def accept(context: typer.Context) -> None:
    """Take the items file as it is now, however many items it has lost.

    A running service follows within a second.

    \b
    Example:
      okaeri items accept
    """
    from pyarrow.parquet import read_metadata

    from okaeri.serving.catalogue import accept_items

    accepted = accept_items(open_workspace(context), confirmed=True)
    if accepted is None:
        raise InputError("This workspace has no items file. Name one under [items] in okaeri.toml.")
    progress(f"Accepted the items file, with {read_metadata(accepted).num_rows:,} items.")
