"""`okaeri forget`"""

from typing import Annotated

import typer

from okaeri.app.terminal import open_workspace, progress
from okaeri.errors import OkaeriError

app = typer.Typer()


@app.command()
def forget(
    context: typer.Context,
    user_ids: Annotated[list[str], typer.Argument(metavar="USER_ID...", show_default=False)],
    force: Annotated[
        bool, typer.Option("--force", help="Publish the new version despite the gate.")
    ] = False,
    server_gone: Annotated[
        bool, typer.Option("--server-gone", help="Give up on a team's MLflow that is no more.")
    ] = False,
) -> None:
    """Erase users from the workspace, once they are gone from your exports.

    Their posted events and exposures are deleted and the cache is emptied. A new version is
    trained, and all older ones are deleted, here and in MLflow, so none is left to roll back to.

    \b
    Example:
      okaeri forget u7 u8
    """
    from okaeri.app.training import training
    from okaeri.models.core.request import clean_id
    from okaeri.serving.release_state import stored_versions
    from okaeri.tasks.release import erasure

    workspace = open_workspace(context)
    user_ids = sorted(set(map(clean_id, user_ids)))
    erasure.check_erasable(workspace, user_ids)
    if unknown := erasure.in_no_version(workspace, user_ids):
        progress(f"No version knows {len(unknown):,} of these users, such as {unknown[0]!r}.")
    posts, exposures = erasure.erase_records(workspace, user_ids)
    progress(f"Erased {posts:,} posted events and searches, {exposures:,} exposures and the cache.")
    if old := stored_versions(workspace):
        with training(workspace) as train:
            outcome = train(models=erasure.serving_models(workspace), force=force)
        if not outcome.published:
            raise OkaeriError(
                f"{outcome.verdict()} So the old versions remain: run this again, if need be "
                "with --force."
            )
        erasure.delete_versions(workspace, old)
        progress(f"Version {outcome.version} serves, and {len(old)} older were deleted.")
    erasure.check_uploads(workspace, give_up=server_gone)
    print(f"Erased {len(user_ids):,} user(s). Lists that you exported are yours to delete.")
