"""Erases people from all that serving stores."""

from contextlib import closing
from typing import NamedTuple

from okaeri.serving import recorded_lists
from okaeri.serving.event_store import EventStore
from okaeri.workspace import Workspace


class Erased(NamedTuple):
    posts: int
    lists: int
    exposures: int


def erase(workspace: Workspace, ids: list[str]) -> Erased:
    """Erase these logins and cookies, and whatever ids posts have made one person with them."""
    with closing(EventStore(workspace)) as store:
        ids = store.same_people(ids)
        # The links go last, so that a second try after a failure still finds the cookies.
        lists, exposures = recorded_lists.erase(workspace, ids)
        return Erased(store.erase_people(ids), lists, exposures)
