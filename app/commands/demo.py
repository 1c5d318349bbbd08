"""`okaeri demo`"""

from __future__ import annotations

import logging
import shlex
import shutil
import sys
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from okaeri.app.commands.ab import print_report, print_started
from okaeri.app.commands.recommend import print_lists
from okaeri.app.terminal import printable, progress

if TYPE_CHECKING:
    from okaeri.app.demo import Bookshop
    from okaeri.workspace import Workspace

app = typer.Typer()

SIMULATED = "The shop is simulated: its figures show how Okaeri works, not how well."


@app.command()
def demo(
    context: typer.Context,
    ab: Annotated[
        bool, typer.Option("--ab", help="Play an A/B test, retraining for each day. Takes minutes.")
    ] = False,
    days: Annotated[
        int, typer.Option(metavar="N", min=1, max=60, help="The length of that test.")
    ] = 14,
    size: Annotated[
        float | None,
        typer.Option(
            metavar="F", min=0.01, max=100, help="Traffic: 1, or 0.1 with --ab, if unset."
        ),
    ] = None,
) -> None:
    """Simulate a bookshop with a search log, train on it, and compare the models.

    The workspace is ./okaeri-demo unless -C names another. Running it again starts afresh.

    \b
    Examples:
      okaeri demo
      okaeri demo --ab --days 7
    """
    from okaeri.app.demo.site import set_up

    folder = (context.obj or Path("okaeri-demo")).expanduser()
    progress(f"Simulating 60 days of a bookshop in {folder}")
    # A test trains many times, so its shop is smaller.
    size = size or (0.1 if ab else 1)
    workspace, shop = set_up(folder, date.today() - timedelta(days if ab else 0), size)
    if ab:
        _play_test(workspace, shop, days)
    else:
        _train(workspace, shop)

    okaeri = f"okaeri -C {printable(shlex.quote(str(folder)))}"
    print(f"\n{SIMULATED} Try next:")
    if not shutil.which("okaeri"):
        print(f"  source {printable(shlex.quote(sys.prefix))}/bin/activate")
    print(f"  {okaeri} recommend --user {shop.regular()}")
    print(f"  {okaeri} up    (the Prefect and MLflow UIs, the schedule and the HTTP service)")
    print(f"  {okaeri} ab report" if ab else f"  {okaeri} demo --ab    (plays an A/B test)")
    print("  okaeri -C site init --events YOUR_LOG.csv")


def _train(workspace: Workspace, shop: Bookshop) -> None:
    from okaeri.app.training import print_outcome, training
    from okaeri.models.core.request import Request
    from okaeri.serving.export import Export
    from okaeri.serving.service import RecommendationService

    with training(workspace) as train:
        print_outcome(train())
    export = Export(RecommendationService(workspace), None, None)
    newcomer, topic = shop.newcomer()
    for user_id, who in (
        (shop.regular(), "a regular"),
        (newcomer, f"who has never been to the shop, but searches elsewhere for {topic!r}"),
    ):
        print(f"\nFor {user_id}, {who}:")
        tables = export.of_requests([Request(user_id=user_id, k=5)])
        print_lists(export, tables, without=["request_id", "user_id"])


def _play_test(workspace: Workspace, shop: Bookshop, days: int) -> None:
    from okaeri.app.demo.site import Rewound, play_day
    from okaeri.app.training import training
    from okaeri.tasks.ab.control import start
    from okaeri.tasks.ab.report import make_report

    with training(workspace) as train:
        # A line for each day is enough.
        for handler in logging.getLogger("okaeri").handlers:
            handler.setLevel(logging.WARNING)
        for day in range(days):
            progress(f"Day {day + 1} of {days}: training on all before {shop.today}")
            # The paper's test: the network with search against the network without.
            progress(train(shop.today, ["neural"]).verdict())
            if day == 0:
                print_started(start(Rewound.to(workspace, shop.today), days=days))
            play_day(workspace, shop)
        progress(train(shop.today, ["neural"]).verdict())
    print_report(workspace, make_report(workspace))
