"""The commands under `okaeri ab`."""

from typing import TYPE_CHECKING, Annotated

import typer

from okaeri.app.terminal import AsJson, open_workspace, print_json, print_table, printable, progress
from okaeri.errors import OkaeriError

if TYPE_CHECKING:
    from okaeri.tasks.ab.control import Started
    from okaeri.tasks.ab.verdict import Report
    from okaeri.workspace import Workspace

app = typer.Typer(name="ab", no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def ab() -> None:
    """Find out whether one model, or one placement's rules, sells more than another.

    \b
    Examples:
      okaeri ab start
      okaeri ab report
      okaeri ab stop
    """


@app.command()
def start(
    context: typer.Context,
    control: Annotated[
        str | None,
        typer.Option(metavar="ARM", help="model, model:variant, a placement, or none for no list."),
    ] = None,
    treatment: Annotated[
        str | None, typer.Option(metavar="ARM", help="The arm that is hoped to be better.")
    ] = None,
    placement: Annotated[
        str | None, typer.Option(metavar="NAME", help="Test this placement alone; all if unset.")
    ] = None,
    share: Annotated[
        float, typer.Option(metavar="F", help="The fraction of users in the test, half to an arm.")
    ] = 1.0,
    days: Annotated[int, typer.Option(metavar="N", min=1, max=365, help="Its length.")] = 14,
) -> None:
    """Begin a test, and say what lift it can detect.

    With no arm named, the serving model is tested without search against with search. With one
    named, the other is the serving default.

    \b
    Examples:
      okaeri ab start --share 0.2
      okaeri ab start --control none
      okaeri ab start --control revisit:raw --treatment revisit:smoothed --days 28
      okaeri ab start --placement product-page --treatment product-page-new
    """
    from okaeri.tasks.ab.control import start

    print_started(start(open_workspace(context), control, treatment, share, days, placement))
    print("Users join with their first HTTP answer. Read `okaeri ab report` as often as you like.")


@app.command()
def stop(context: typer.Context) -> None:
    """End the running test early. Everyone gets the default model again.

    \b
    Example:
      okaeri ab stop
    """
    from okaeri.tasks.ab.control import stop

    test = stop(open_workspace(context))
    print(f"Stopped A/B test {test.number}. Once today's log is in, run `okaeri ab report`.")


@app.command()
def report(
    context: typer.Context,
    number: Annotated[
        int | None, typer.Option("--test", metavar="N", min=1, help="An earlier test's number.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give the verdict so far, and every metric.

    \b
    Examples:
      okaeri ab report
      okaeri ab report --test 1 --json
    """
    from okaeri.tasks.ab.report import make_report, track

    workspace = open_workspace(context)
    result = make_report(workspace, number)
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        print_report(workspace, result)
    try:
        track(workspace, result)
    except OkaeriError as error:
        progress(f"The report is not in MLflow: {error}")


def print_started(started: Started) -> None:
    from okaeri.tasks.ab.verdict import METRICS

    test = started.test
    print(
        f"Started A/B test {test.number}: {test.name('control')} (control) against "
        f"{test.name('treatment')} (treatment), for {test.placement or 'every placement'}, "
        f"on {test.share * 100:g}% of users, until {test.end:%Y-%m-%d %H:%M}."
    )
    print(f"The verdict will rest on {METRICS[test.primary]}.")
    traffic = f"On the log's last {started.days} days it would have held {started.users:,} users"
    if started.detectable is None:
        print(f"{traffic}: too little to detect a lift. Consider a larger --share or more --days.")
    else:
        print(f"{traffic}, enough to detect a lift of {started.detectable:.1%} four times in five.")


def print_report(workspace: Workspace, result: Report) -> None:
    from okaeri.tasks.ab import page, report_page

    where = " in the simulated shop" if workspace.is_simulated else ""
    print(f"A/B test {result.test.number}{where}: {result.heading}.", result.summary, sep="\n")
    print_table(page.HEADER, page.table(result))
    print(*page.notes(result), sep="\n")
    print(f"Report: {printable(report_page(workspace, result.test))}")
