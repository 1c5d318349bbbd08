"""The command `okaeri results`."""

from typing import TYPE_CHECKING, Annotated

import typer

from okaeri.app.terminal import AsJson, open_workspace, print_json, print_table

if TYPE_CHECKING:
    from okaeri.tasks.results import PlacementResult, Results

app = typer.Typer()

_FIGURES = ("lists", "clicks", "orders", "revenue")


@app.command()
def results(
    context: typer.Context,
    days: Annotated[
        int, typer.Option(metavar="N", min=1, max=3650, help="How many days, today included.")
    ] = 30,
    as_json: AsJson = False,
) -> None:
    """Show the lists served, and the clicks, orders and revenue that are credited to them.

    \b
    Examples:
      okaeri results
      okaeri results --days 7 --json
    """
    from okaeri.tasks.results import placement_results

    found = placement_results(open_workspace(context), days)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        _print(found)


def _print(found: Results) -> None:
    period = f"from {found.first_day} to {found.last_day}"
    if not found.placements:
        print(
            f"No list was recorded {period}. The HTTP service records its lists, and so does "
            "`okaeri recommend --record`."
        )
        return
    print_table(("day", "placement", *_FIGURES), [(row.day, *_cells(row)) for row in found.days])
    print(f"\nAll lists served {period}{' in the simulated shop' if found.simulated else ''}:")
    print_table(("placement", *_FIGURES), map(_cells, found.placements))
    print(
        "\nAn event belongs to the list whose id it carries, or else to the latest list that "
        f"showed that item to that visitor within {found.window_days} days.",
        found.note,
        sep="\n",
    )


def _cells(row: PlacementResult) -> tuple[str, ...]:
    counts = (f"{count:,}" for count in (row.lists, row.clicks, row.orders))
    return (row.placement, *counts, f"{row.revenue:,.2f}")
