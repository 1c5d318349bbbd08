"""The Jinja environment that the reports and the console share."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from okaeri.models import registry
from okaeri.tasks.report import figures, summary, verdicts

TEMPLATES = Path(__file__).parent / "templates"


@cache
def environment(*more_folders: Path) -> Environment:
    """Return an environment that escapes every value, over these templates and any more."""
    templates = Environment(
        loader=FileSystemLoader([*more_folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(figures=figures, summary=summary, verdicts=verdicts, registry=registry)
    templates.filters.update(
        figure=summary.figure,
        share="{:.1%}".format,
        thousands="{:,.0f}".format,
        money="{:,.2f}".format,
        minute="{:%Y-%m-%d %H:%M}".format,
        counted=summary.counted,
    )
    return templates
