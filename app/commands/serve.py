"""`okaeri serve`"""

from typing import Annotated

import typer

from okaeri.app.terminal import open_workspace

app = typer.Typer()


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[
        str | None,
        typer.Option(metavar="H", help="127.0.0.1 unless set. Any other needs OKAERI_API_KEY."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=65535, help="8000 unless set.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=256, help="Processes; 1 unless set.")
    ] = None,
    follow_sources: Annotated[
        bool,
        typer.Option("--follow-sources", help="Count today's exported rows, as `okaeri up` does."),
    ] = False,
) -> None:
    """Answer requests over HTTP, until Ctrl-C.

    New versions, rollbacks, the items file, the block list and placements are picked up as it runs.

    \b
    Examples:
      okaeri serve
      curl localhost:8000/v1/recommend --json '{"user_id": "u7", "k": 5}'
      OKAERI_API_KEY=... okaeri serve --host 0.0.0.0 --workers 4
    """
    from okaeri.app.service.server import run

    workspace = open_workspace(context)
    settings = workspace.settings.service
    address = host or settings.host, port or settings.port
    run(workspace, *address, workers or settings.workers, follow_sources)
