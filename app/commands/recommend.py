"""`okaeri recommend`"""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from okaeri.app.terminal import open_workspace, print_table, printable, progress
from okaeri.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from okaeri.serving.export import Export

app = typer.Typer()

MOST_ALIGNED_ROWS = 1_000


@app.command()
def recommend(
    context: typer.Context,
    user: Annotated[str | None, typer.Option(metavar="ID", help="One user.")] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Every user that the version knows.")
    ] = False,
    requests: Annotated[
        Path | None, typer.Option(metavar="F.jsonl", help="A file with one JSON request a line.")
    ] = None,
    k: Annotated[
        int, typer.Option("-k", metavar="N", help="Items in a list, unless a request says.")
    ] = 10,
    model: Annotated[
        str | None, typer.Option(metavar="M", help="A model other than the default.")
    ] = None,
    variant: Annotated[
        str | None, typer.Option(metavar="V", help="A variant other than the model's default.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="F", help="Write a .csv, .parquet or .jsonl file.")
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="Count these users as exposed in the A/B test.")
    ] = False,
) -> None:
    """List items for users, with the serving version.

    \b
    Examples:
      okaeri recommend --user u7
      okaeri recommend --user u7 --model revisit --variant raw
      okaeri recommend --all -k 5 --out lists.parquet
      okaeri recommend --requests requests.jsonl --out answers.csv
    """
    if (user is not None) + everyone + (requests is not None) != 1:
        raise InputError("Say whom to recommend for, with one of --user, --all and --requests.")

    from okaeri.serving.export import Export, parse_request
    from okaeri.serving.service import RecommendationService
    from okaeri.tasks.ingest import is_source

    workspace = open_workspace(context)
    if out and (is_source(workspace, out) or (requests and out.resolve() == requests.resolve())):
        raise InputError(f"{out} is a file that Okaeri reads. Name another with --out.")
    single = parse_request({"user_id": "-" if user is None else user, "k": k})
    export = Export(RecommendationService(workspace), model, variant, record)
    if everyone:
        tables = export.of_everyone(k)
    else:
        tables = export.of_requests(export.read_requests(requests, k) if requests else [single])

    if out:
        from okaeri.tasks.runtime.output import write_rows

        rows = write_rows(_with_progress(tables), out)
        progress(f"Wrote {rows:,} rows from version {export.snapshot.version} to {out}.")
    else:
        print_lists(export, tables, without=[] if requests else ["request_id"])

    if test := export.test:
        counted = f"{export.record():,} exposures" if record else "no exposure, without --record"
        progress(
            f"Users in A/B test {test.number} got their arm's list ({test.name('control')} or "
            f"{test.name('treatment')}). Recorded {counted}."
        )
    elif record:
        progress("No A/B test is running, so there was nothing to record.")


def print_lists(export: Export, tables: Iterable[pa.Table], without: list[str]) -> None:
    """A short result is an aligned table. A long one streams, separated by tabs."""
    titled = export.snapshot.models.catalogue.items["title"].is_valid().to_numpy().any()
    names = ["request_id", "user_id", "rank", "item_id", "title", "score", "reason"]
    names = [name for name in names if name not in without and (titled or name != "title")]

    def all_rows() -> Iterator[tuple[object, ...]]:
        for table in tables:
            columns = table.to_pydict()
            columns["score"] = [f"{score:.4f}" for score in columns["score"]]
            columns["title"] = [t or "" for t in export.snapshot.models.titles(columns["item_id"])]
            yield from zip(*(columns[name] for name in names), strict=True)

    rows = all_rows()
    first = list(islice(rows, MOST_ALIGNED_ROWS + 1))
    if len(first) <= MOST_ALIGNED_ROWS:
        print_table(names, first)
    else:
        lines = ("\t".join(map(printable, row)) + "\n" for row in chain([names], first, rows))
        sys.stdout.writelines(lines)


def _with_progress(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    rows, due = 0, time.monotonic() + 5
    for table in tables:
        yield table
        rows += len(table)
        if time.monotonic() > due:
            progress(f"  {rows:,} rows so far")
            due = time.monotonic() + 5
