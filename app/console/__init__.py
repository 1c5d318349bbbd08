"""The console: read-only pages at `/` of the service, behind the workspace's secret."""

from okaeri.app.console.routes import console_app, is_console_path

__all__ = ["console_app", "is_console_path"]
