"""`okaeri init` and `okaeri check`."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from okaeri.app.terminal import AsJson, open_workspace, print_json, printable, progress

if TYPE_CHECKING:
    from okaeri.workspace import Workspace

app = typer.Typer()


def _path(holding: str) -> Any:
    return typer.Option(metavar="PATH", help=f"A file, folder or quoted glob of {holding}.")


@app.command()
def init(
    context: typer.Context,
    events: Annotated[list[str], _path("events. May be repeated")],
    searches: Annotated[list[str] | None, _path("searches")] = None,
    items: Annotated[list[str] | None, _path("items: the catalogue")] = None,
    users: Annotated[list[str] | None, _path("users' attributes")] = None,
    goal: Annotated[
        Literal["next", "window"],
        typer.Option(help="The item opened next, or the items a user comes back to."),
    ] = "next",
    horizon_days: Annotated[
        int | None, typer.Option(metavar="N", help="Days within which coming back counts.")
    ] = None,
    search_timing: Annotated[
        Literal["frozen", "live"] | None,
        typer.Option(help="live for the site's own search box. Found from the logs if unset."),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Such as Asia/Tokyo; this machine's if unset."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as cp932; UTF-8 if unset.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other setting. May be repeated."),
    ] = None,
) -> None:
    """Create a workspace, and show how its files were understood.

    \b
    Examples:
      okaeri -C site init --events logs/ --items catalogue.xlsx
      okaeri -C site init --events 'orders/*.csv' --goal window --encoding cp932
      okaeri -C site init --events views/ --events orders.csv --set events.2.timezone=UTC
      okaeri -C site init --events log.csv --set events.columns.user_id=Member
    """
    from okaeri.errors import InputError
    from okaeri.tasks.ingest.setup import create_workspace
    from okaeri.workspace import SETTINGS_FILE

    progress("Reading the files...")
    flags: dict[str, Any] = context.params | {"overrides": overrides or ()}
    for kind in ("searches", "items", "users"):
        first, *others = flags[kind] or [None]
        if others:
            raise InputError(
                f"--{kind} takes one path. For several files, name a folder or a glob."
            )
        flags[kind] = first
    workspace = create_workspace(context.obj or ".", **flags)
    _print_summary(_summary(workspace))
    settings = workspace.settings
    print(f"\nTimes are in {settings.timezone}.")
    if settings.search_timing and not search_timing:
        how_often = "commonly" if settings.search_timing == "live" else "seldom"
        print(
            f"Searches are {how_often} followed within minutes by that user's view, "
            f"so search_timing is {settings.search_timing}."
        )
    if settings.areas:
        print(printable(f"Searches and items share the areas {', '.join(settings.areas)}."))
    if any(source.event_names.get("click") == "view" for source in settings.sources("events")):
        print("The log has clicks and no views, so clicks are read as views.")
    place = f" -C {shlex.quote(str(context.obj))}" if context.obj else ""
    print(f"Wrote {workspace.root / SETTINGS_FILE}. Next: okaeri{place} train")


@app.command()
def check(context: typer.Context, as_json: AsJson = False) -> None:
    """Read the files, and show what was used and what was left out.

    \b
    Examples:
      okaeri -C site check
      okaeri -C site check --json
    """
    summary = _summary(open_workspace(context))
    if as_json:
        print_json(summary)
    else:
        _print_summary(summary)


def _summary(workspace: Workspace) -> dict[str, Any]:
    from okaeri.tasks.ingest import ingest
    from okaeri.tasks.ingest.suspects import suspect_ids

    logs = ingest(workspace)
    return logs.summary | {"warnings": logs.summary["warnings"] + suspect_ids(workspace, logs)}


def _print_summary(summary: dict[str, Any]) -> None:
    for kind, found in summary.items():
        if kind != "warnings":
            sizes = [
                f"{found[unit]:,} {unit}" for unit in ("rows", "users", "items") if unit in found
            ]
            span = (
                f", from {found['first'][:19]} to {found['last'][:19]}" if "first" in found else ""
            )
            print(f"{kind}: {', '.join(sizes)}{span}")
            for topic, text in _details(found):
                if text:
                    print(printable(f"  {topic:<14}{text}"))
    for warning in summary["warnings"]:
        print(printable(f"Warning: {warning}"))


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())


def _layout(found: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Yield the lines that say how one source was read."""
    yield "files", f"{found['files']:,}" + (", a GA4 export" if found["form"] == "ga4" else "")
    columns = found["columns"].items()
    yield "columns", ", ".join(o if o == name else f"{o} = {name}" for o, name in columns)
    if "attributes" in found:
        yield "attributes", ", ".join(found["attributes"])
    else:
        yield "not used", ", ".join(found["other_columns"])
    yield "dates", found.get("date_order")


def _details(found: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Yield the topic and the text of each line about one kind of source."""
    if len(found.get("sources", ())) > 1:
        for number, source in enumerate(found["sources"], 1):
            yield f"source {number}", f"{source['name']} ({_counted(source['kinds']) or 'no rows'})"
            yield from ((f"  {topic}", text) for topic, text in _layout(source))
    else:
        yield from _layout(found)
    yield "newest", ", ".join(found.get("snapshot", ()))
    yield "kinds", _counted({f"{kind}s": rows for kind, rows in found.get("kinds", {}).items()})
    if found.get("revenue") is not None:
        yield "revenue", f"{found['revenue']:,.2f}"
    yield "empty files", ", ".join(found["empty_files"][-10:])
    yield "skipped", _counted(found["skipped"])
    yield "unused events", _counted(found.get("unused_events", {}))
    if absent := found.get("absent_from_items"):
        yield (
            "catalogue",
            f"{absent:,} events are of items that it lacks, which are not recommended",
        )
    for example in found["unreadable"]:
        yield "unreadable", example
    for overlap in found.get("overlaps", ()):
        yield (
            "overlap",
            "{file} repeats {rows:,} rows of {repeats}, {first} to {last}".format(**overlap),
        )
