"""`okaeri smooth`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from okaeri.app.terminal import progress

app = typer.Typer()


@app.command()
def smooth(
    file: Annotated[
        Path,
        typer.Argument(metavar="COUNTS", help="Has frequency, recency, samples and revisits."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A .csv, .parquet or .jsonl file; CSV on stdout if unset."
        ),
    ] = None,
    convex: Annotated[
        bool, typer.Option("--convex", help="Let each further step change the probability less.")
    ] = False,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Such as cp932.")] = "utf-8",
) -> None:
    """Turn revisit counts into monotone probabilities.

    They rise with frequency and fall with recency, where 1 is the most recent. No workspace is
    needed.

    \b
    Examples:
      okaeri smooth counts.csv
      okaeri smooth counts.xlsx --convex --out table.parquet
    """
    import pyarrow as pa

    from okaeri.errors import InputError
    from okaeri.tasks.ingest.counts import read_counts
    from okaeri.tasks.runtime.output import write_rows, write_text

    counts = read_counts(file, encoding)
    if out and out.exists() and out.samefile(file):
        raise InputError(f"{out} is the input. Give --out another name.")

    from okaeri.models.revisit import smoothing

    table = smoothing.smooth(counts.samples, counts.revisits, convex)
    rows = counts.rows.append_column("probability", pa.array(table[counts.cells].round(8)))
    if out:
        progress(f"Wrote {write_rows([rows], out):,} rows to {out}.")
    else:
        write_text([rows], sys.stdout.buffer)
