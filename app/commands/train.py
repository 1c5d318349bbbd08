"""The commands `train` and `backtest`."""

from datetime import date, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from okaeri.app.terminal import AsJson, open_workspace, print_json, print_table, printable
from okaeri.errors import InputError, OkaeriError

if TYPE_CHECKING:
    from okaeri.workspace import Workspace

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
        _date_option("--as-of", "Learn from the days before; up to the newest whole day if unset."),
    ] = None,
    models: Models = None,
    force: Annotated[
        bool, typer.Option("--force", help="Publish what would be refused or kept back.")
    ] = False,
    no_publish: Annotated[
        bool, typer.Option("--no-publish", help="Only score, report and log: an experiment.")
    ] = False,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="An experiment with another setting."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train, compare the models, and publish a version.

    \b
    Examples:
      okaeri train
      okaeri train --as-of 2026-03-01 --models revisit --no-publish
      okaeri train --set neural.max_epochs=5
    """
    from okaeri.app.training import print_outcome, training
    from okaeri.settings.overrides import parse_overrides

    overrides = parse_overrides(changes or [])
    publish = not (no_publish or overrides)
    if force and not publish:
        raise InputError("--force publishes, and an experiment does not. Leave one of them out.")
    with training(_open(context, overrides, publish)) as run:
        outcome = run(_day(as_of), _names(models), force, publish=publish, overrides=overrides)
    if as_json:
        from okaeri.tasks.report.summary import metric_records

        evaluation = outcome.validation.evaluation if outcome.validation else None
        print_json(
            {
                "version": outcome.version,
                "as_of": outcome.as_of,
                "published": outcome.published,
                "result": outcome.result,
                "reasons": outcome.reasons,
                "warnings": outcome.warnings(),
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
        from okaeri.tasks.report.summary import metric_records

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


def _open(context: typer.Context, overrides: dict[str, Any], publish: bool) -> Workspace:
    from okaeri.serving.shared.mirror import refuse_follower
    from okaeri.tasks.release.nights import open_for_training

    workspace = open_for_training(context.obj or ".", overrides, is_night=publish)
    refuse_follower(workspace)
    return workspace


def _day(midnight: datetime | None) -> date | None:
    return midnight.date() if midnight else None


def _names(models: str | None) -> list[str] | None:
    return None if models is None else [name.strip() for name in models.split(",")]
