"""Where a log is, and how to read it."""

from okaeri.settings.section import Section


class Source(Section):
    """One of `[events]`, `[searches]`, `[items]` and `[users]`."""

    path: str
    """A file, a folder or a glob; relative to the workspace unless absolute."""
