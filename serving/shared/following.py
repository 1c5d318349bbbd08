"""Brings a workspace into step with the other machines."""

import logging

from okaeri.errors import OkaeriError
from okaeri.serving.shared import mirror, replica
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")


def synchronised(workspace: Workspace) -> Workspace:
    """The workspace after one exchange. What cannot be reached is logged, and done without."""
    for exchange in (mirror.synchronise, replica.catch_up):
        try:
            exchange(workspace)
        except OkaeriError as error:
            log.warning("%s Going on with what this machine has.", error)
    return workspace
