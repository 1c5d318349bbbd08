import typer

from okaeri.app.terminal import AsJson, open_workspace, print_json

app = typer.Typer()


@app.command()
def init(
    context: typer.Context,
    events: str = typer.Option(),
    searches: str | None = None,
    items: str | None = None,
    users: str | None = None,
    goal: str | None = None,
    horizon_days: int | None = None,
    search_timing: str | None = None,
    timezone: str | None = None,
) -> None:
    from okaeri.tasks.ingest.setup import create_workspace

    create_workspace(context.obj or ".", **context.params)


@app.command()
def check(context: typer.Context, as_json: AsJson = False) -> None:
    from okaeri.tasks.ingest import ingest

    print_json(ingest(open_workspace(context)).summary)
