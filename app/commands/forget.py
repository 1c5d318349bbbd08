"""The command `forget`."""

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

    A person is erased under their login and all their cookies. Their posts, recorded lists and
    exposures are deleted, and the cache is emptied. A new version is trained, and all older ones
    are deleted, here and in MLflow, so none is left to roll back to.

    \b
    Example:
      okaeri forget u7 u8
    """
    from okaeri.app.training import training
    from okaeri.models.core.request import clean_id
    from okaeri.serving.release_state import stored_versions
    from okaeri.tasks.release import erasure

    workspace = open_workspace(context)
    named = sorted(set(map(clean_id, user_ids)))
    ids = erasure.linked_ids(workspace, named)
    erasure.check_erasable(workspace, named, ids)
    if unknown := erasure.in_no_version(workspace, named):
        progress(f"No version knows {len(unknown):,} of these users, such as {unknown[0]!r}.")
    erased = erasure.erase_records(workspace, ids)
    progress(
        f"Erased {erased.posts:,} posts, {erased.lists:,} recorded lists and {erased.exposures:,} "
        f"exposures under {len(ids):,} id(s), and the cache."
    )
    if before := stored_versions(workspace):
        with training(workspace) as train:
            outcome = train(models=erasure.serving_models(workspace), force=force, erasing=True)
        # A version that comes out the same without them never held them.
        if outcome.reasons:
            raise OkaeriError(
                f"{outcome.verdict()} So the old versions remain: run this again, if need be "
                "with --force."
            )
        old = [version for version in before if version != outcome.version]
        erasure.delete_versions(workspace, old)
        progress(f"Version {outcome.version} serves, and {len(old)} older were deleted.")
    erasure.check_uploads(workspace, give_up=server_gone)
    print(f"Erased {len(named):,} user(s). Lists that you exported are yours to delete.")
