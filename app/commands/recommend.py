"""`okaeri recommend`"""

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from okaeri.app.terminal import open_workspace, print_table, printable, progress
from okaeri.errors import InputError, explain, without_secrets

if TYPE_CHECKING:
    import pyarrow as pa

    from okaeri.models.core.request import Request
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
    placement: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which list; for-you unless a request says.")
    ] = None,
    item: Annotated[str | None, typer.Option(metavar="ID", help="The item on screen.")] = None,
    columns: Annotated[
        str,
        typer.Option(metavar="A,B", help="Attributes of the items to add, such as title,price."),
    ] = "",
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
        str | None,
        typer.Option(metavar="F", help="A .csv, .parquet or .jsonl file, or a URL, to write to."),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With a postgresql:// --out: the table to replace."),
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="Count these lists in the results and the A/B test.")
    ] = False,
) -> None:
    """List items for users, with the serving version.

    \b
    Examples:
      okaeri recommend --user u7
      okaeri recommend --user u7 --model revisit --variant raw
      okaeri recommend --placement similar --item b2
      okaeri recommend --all -k 5 --columns title,price --out lists.csv
      okaeri recommend --requests requests.jsonl --out answers.csv
    """
    audiences = (user is not None) + everyone + (requests is not None)
    if audiences > 1 or not (audiences or placement or item):
        raise InputError(
            "Say whom to recommend for, with one of --user, --all and --requests, "
            "or ask for a guest's list with --placement or --item."
        )
    if table and not out:
        raise InputError("--table needs an --out that begins with postgresql://.")

    from okaeri.models.core.request import parse_request
    from okaeri.serving.export import Export
    from okaeri.serving.service import RecommendationService
    from okaeri.tasks.ingest import is_source

    workspace = open_workspace(context)
    if out and (
        is_source(workspace, out) or (requests and Path(out).resolve() == requests.resolve())
    ):
        raise InputError(f"{out} is a file that Okaeri reads. Name another with --out.")
    given = {"user_id": user, "k": k, "placement": placement, "item_id": item}
    template = parse_request({name: value for name, value in given.items() if value is not None})
    attributes = [name.strip() for name in columns.split(",") if name.strip()]
    export = Export(RecommendationService(workspace), model, variant, record, attributes)
    if requests:
        tables = export.of_requests(_read_requests(export, requests, template))
    else:
        template = export.check(template, "Bad request")
        tables = export.of_everyone(template) if everyone else export.of_requests([template])

    if out:
        from okaeri.tasks.runtime.output import write_rows

        rows = write_rows(_with_progress(tables), out, table)
        version = export.snapshot.version
        progress(f"Wrote {rows:,} rows from version {version} to {without_secrets(out)}.")
    else:
        hidden = {"request_id": not requests, "user_id": not audiences, "placement": True}
        hidden["recommendation_id"] = not record
        print_lists(export, tables, without=[name for name, hide in hidden.items() if hide])

    exposures = export.record()
    if test := export.test:
        counted = f"{exposures:,} exposures" if record else "no exposure, without --record"
        progress(
            f"Users in A/B test {test.number} got their arm's list ({test.name('control')} or "
            f"{test.name('treatment')}). Recorded {counted}."
        )


def print_lists(export: Export, tables: Iterable[pa.Table], without: list[str]) -> None:
    """Print a short result as an aligned table, and stream a long one with tabs between cells."""
    models = export.snapshot.models
    has_titles = models.catalogue.items["title"].is_valid().to_numpy().any()
    tables = iter(tables)
    first_table = next(tables)
    names = [name for name in first_table.column_names if name not in (*without, "title")]
    if has_titles:
        names.insert(names.index("item_id") + 1, "title")

    def all_rows() -> Iterator[tuple[object, ...]]:
        for table in chain([first_table], tables):
            columns = table.to_pydict()
            columns["score"] = [f"{score:.4f}" for score in columns["score"]]
            columns["title"] = models.titles(columns["item_id"])
            for row in zip(*(columns[name] for name in names), strict=True):
                yield tuple("" if cell is None else cell for cell in row)

    rows = all_rows()
    first = list(islice(rows, MOST_ALIGNED_ROWS + 1))
    if len(first) <= MOST_ALIGNED_ROWS:
        print_table(names, first)
    else:
        lines = ("\t".join(map(printable, row)) + "\n" for row in chain([names], first, rows))
        sys.stdout.writelines(lines)


def _read_requests(export: Export, file: Path, template: Request) -> Iterator[Request]:
    """The checked requests of a JSON Lines file. The template gives the fields that one lacks."""
    from pydantic import ValidationError

    try:
        with file.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    request = template.model_validate_json(line)
                    for name in template.model_fields_set - request.model_fields_set:
                        setattr(request, name, getattr(template, name))
                    yield export.check(request, f"{file}, line {number}")
    except ValidationError as error:
        raise InputError(f"{file}, line {number}: {explain(error)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not JSON Lines in UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


def _with_progress(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    rows, due = 0, time.monotonic() + 5
    for table in tables:
        yield table
        rows += len(table)
        if time.monotonic() > due:
            progress(f"  {rows:,} rows so far")
            due = time.monotonic() + 5
