"""The command `okaeri demo`."""

import logging
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from okaeri.app.commands.ab import print_report, print_started
from okaeri.app.commands.recommend import print_lists
from okaeri.app.terminal import printable, progress

if TYPE_CHECKING:
    from okaeri.app.demo import Bookshop
    from okaeri.workspace import Workspace

app = typer.Typer()

SERVED_DAYS = 7
SIMULATED = "The shop is simulated: its figures show how Okaeri works, not how well."
_HIDDEN_COLUMNS = ["request_id", "user_id", "placement", "recommendation_id", "because"]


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
    """Simulate a bookshop with a search log, train on it, and show its lists.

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
        _train_and_serve(workspace, shop)
        _show_lists(workspace, shop)

    okaeri = f"okaeri -C {printable(shlex.quote(str(folder)))}"
    print(f"\n{SIMULATED} Try next:")
    if not shutil.which("okaeri"):
        print(f"  source {printable(shlex.quote(sys.prefix))}/bin/activate")
    print(f"  {okaeri} recommend --user {shop.regular()}")
    print(f"  {okaeri} results")
    print(f"  {okaeri} up    (the console, the HTTP service, the schedule, Prefect and MLflow)")
    print(f"  {okaeri} ab report" if ab else f"  {okaeri} demo --ab    (plays a whole A/B test)")
    print("  okaeri -C site init --events YOUR_LOG.csv")


def _train_and_serve(workspace: Workspace, shop: Bookshop) -> None:
    """Serve the last week from a quick model of a week ago, and then train today's version."""
    from okaeri.app.demo import traffic
    from okaeri.app.demo.site import Rewound
    from okaeri.app.training import print_outcome, training
    from okaeri.serving.placements import placements_file
    from okaeri.tasks.ab.control import start

    first_day = shop.today - timedelta(SERVED_DAYS)
    placements_file(workspace).write_text(traffic.PLACEMENTS, "utf-8")
    with training(workspace) as train:
        progress(f"Serving the last {SERVED_DAYS} days from a quick model of {first_day}")
        with _without_steps():
            train(first_day, ["revisit"])
        then = Rewound.to(workspace, first_day)
        start(then, treatment="product-page-varied", placement="product-page")
        progress(f"Recorded {traffic.serve_past_visits(workspace, first_day):,} lists")
        print_outcome(train())


def _show_lists(workspace: Workspace, shop: Bookshop) -> None:
    from okaeri.app.demo import traffic
    from okaeri.models.core.request import Request
    from okaeri.serving.export import Export
    from okaeri.serving.service import RecommendationService

    service = RecommendationService(workspace)

    def show(heading: str, k: int = traffic.SLOTS, **request: Any) -> None:
        print(f"\n{heading}:")
        export = Export(service, None, None)
        tables = export.of_requests([Request(k=k, **request)])
        print_lists(export, tables, without=_HIDDEN_COLUMNS)

    regular, (newcomer, topic), book = shop.regular(), shop.newcomer(), shop.books.bestseller()
    [title] = service.current().models.titles([book])
    show(f"The home page of {regular}, a regular", placement="home", user_id=regular)
    show(
        f"The home page of {newcomer}, a new visitor who searches elsewhere for {topic!r}",
        placement="home",
        user_id=newcomer,
    )
    show(f"The product page of {title}", placement="product-page", item_id=book)
    show(f"A cart that holds {title}", placement="cart", cart=[book])

    traffic.list_new_book(workspace)
    show(
        f"Trending, just after the new book {traffic.NEW_BOOK['title']} is listed",
        3,
        placement="trending",
    )
    views, readers = traffic.post_last_hour(workspace, shop)
    show(
        f"Trending, after the shop posts {views:,} views and {readers} visitors open the new book",
        3,
        placement="trending",
    )


def _play_test(workspace: Workspace, shop: Bookshop, days: int) -> None:
    from okaeri.app.demo.site import Rewound
    from okaeri.app.demo.traffic import play_day
    from okaeri.app.training import training
    from okaeri.tasks.ab.control import start
    from okaeri.tasks.ab.report import make_report

    with training(workspace) as train, _without_steps():
        for day in range(days):
            progress(f"Day {day + 1} of {days}: training on all before {shop.today}")
            # The paper's test: the network with search against the network without.
            progress(train(shop.today, ["neural"]).verdict())
            if day == 0:
                print_started(start(Rewound.to(workspace, shop.today), days=days))
            play_day(workspace, shop)
        progress(train(shop.today, ["neural"]).verdict())
    print_report(workspace, make_report(workspace))


@contextmanager
def _without_steps() -> Iterator[None]:
    """Keep the steps of training off the terminal."""
    handlers = logging.getLogger("okaeri").handlers
    for handler in handlers:
        handler.addFilter(_is_warning)
    yield
    for handler in handlers:
        handler.removeFilter(_is_warning)


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING
