"""MLflow: the workspace's own SQLite store, or the team's server."""

from okaeri.tasks.tracking.store import connect

__all__ = ["connect"]
