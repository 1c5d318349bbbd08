"""`train` and `backtest`."""

from datetime import date, datetime
from typing import Annotated, Any

import typer

from okaeri.app.terminal import AsJson, open_workspace, print_json, print_table, printable
from okaeri.errors import OkaeriError

app = typer.Typer()


def _date_option(name: str, explanation: str) -> Any:
    return typer.Option(name, formats=["%Y-%m-%d"], metavar="DATE", help=explanation)


Models = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Train only these, such as revisit,neural. All if unset."),
]


@app.command()
def train(
    context: typer.Context,
    as_of: Annotated[
        datetime | None,
        _date_option("--as-of", "Learn from the days before; the day after the log if unset."),
    ] = None,
    models: Models = None,
    force: Annotated[
        bool, typer.Option("--force", help="Publish despite the gate or a newer version.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train, compare the models, and publish a version.

    \b
    Examples:
      okaeri train
      okaeri train --as-of 2026-03-01 --models revisit
    """
    from okaeri.app.training import print_outcome, training

    with training(open_workspace(context)) as run:
        outcome = run(_day(as_of), _names(models), force)
    if as_json:
        from okaeri.tasks.release.outcome import metric_records

        evaluation = outcome.validation.evaluation if outcome.validation else None
        print_json(
            {
                "version": outcome.version,
                "as_of": outcome.as_of,
                "published": outcome.published,
                "reasons": outcome.reasons,
                "report": outcome.report,
                "metrics": metric_records(evaluation) if evaluation else [],
                "search_gains": [
                    {"model": gain.first.model, **gain.interval.model_dump()}
                    for gain in (evaluation.search_gains if evaluation else ())
                ],
            }
        )
    else:
        print_outcome(outcome)
    if outcome.result == "refused":
        raise OkaeriError(f"{outcome.verdict()} `--force` would publish all the same.")


@app.command()
def backtest(
    context: typer.Context,
    first: Annotated[
        datetime | None,
        _date_option("--from", "The first as-of date; seven dates in all if unset."),
    ] = None,
    last: Annotated[
        datetime | None,
        _date_option("--to", "The last as-of date; the day after the log if unset."),
    ] = None,
    every: Annotated[int, typer.Option(min=1, max=365, help="Days between dates.")] = 1,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Score the models on a range of past dates. Publishes nothing.

    \b
    Examples:
      okaeri backtest
      okaeri backtest --from 2026-01-05 --to 2026-03-30 --every 7 --models revisit
    """
    from okaeri.app import training

    workspace = open_workspace(context)
    result = training.backtest(workspace, _day(first), _day(last), every, _names(models))
    if as_json:
        from okaeri.tasks.release.outcome import metric_records

        print_json(
            {
                "dates": [
                    {"as_of": day, "metrics": metric_records(evaluation)}
                    for day, evaluation in result.evaluations.items()
                ],
                "skipped": {str(day): why for day, why in result.skipped.items()},
                "report": result.report,
            }
        )
    else:
        print_table(*result.table())
        if result.skipped:
            print(f"{len(result.skipped)} date(s) could not be scored; the report says why.")
        print(result.verdict(), f"Report: {printable(result.report)}", sep="\n")


def _day(midnight: datetime | None) -> date | None:
    return midnight.date() if midnight else None


def _names(models: str | None) -> list[str] | None:
    return None if models is None else [name.strip() for name in models.split(",")]
