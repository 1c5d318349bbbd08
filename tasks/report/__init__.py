"""A run's report: one HTML file that needs no script and no network."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from okaeri.files import atomic
from okaeri.tasks.report.summary import METRIC_NAMES, conclusions, figure, other_metrics

if TYPE_CHECKING:
    from okaeri.tasks.evaluation.backtest import Backtest
    from okaeri.tasks.ingest.logs import Logs
    from okaeri.tasks.release.outcome import Outcome
    from okaeri.workspace import Workspace


def write_report(workspace: Workspace, logs: Logs, outcome: Outcome) -> Path:
    """The verdict, the comparison, what the models learned, and the checks of the data."""
    name = outcome.version or f"{outcome.as_of}-refused"
    return _write(workspace, name, "run", outcome=outcome, summary=logs.summary)


def write_backtest_report(workspace: Workspace, backtest: Backtest) -> Path:
    name = f"backtest-{min(backtest.evaluations)}-to-{max(backtest.evaluations)}"
    return _write(workspace, name, "backtest", backtest=backtest)


def render(workspace: Workspace, template: str, **values: Any) -> str:
    """A page from `template`.html.jinja, which is here or in tasks/ab."""
    page = _templates().get_template(f"{template}.html.jinja")
    return page.render(workspace=workspace, simulated=workspace.is_simulated, **values)


def _write(workspace: Workspace, name: str, template: str, **values: Any) -> Path:
    file = workspace.root / "reports" / f"{name}.html"
    with atomic(file) as draft:
        draft.write_text(render(workspace, template, **values), "utf-8")
    return file


@cache
def _templates() -> Environment:
    from okaeri.tasks.report import charts

    templates = Environment(
        loader=FileSystemLoader([Path(__file__).parent, Path(__file__).parents[1] / "ab"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        charts=charts,
        conclusions=conclusions,
        metric_names=METRIC_NAMES,
        other_metrics=other_metrics,
    )
    templates.filters.update(
        figure=figure, score="{:.4f}".format, share="{:.1%}".format, thousands="{:,.0f}".format
    )
    return templates
