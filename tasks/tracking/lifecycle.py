"""An MLflow run that is open for as long as its work lasts, and that shows how the work ended."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from mlflow import MlflowClient
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE

from okaeri.errors import OkaeriError, without_secrets
from okaeri.models.core.variant import ModelVariant
from okaeri.tasks.evaluation.results import Plan
from okaeri.tasks.runtime import failures
from okaeri.tasks.runtime.locks import is_held, locked, run_file
from okaeri.tasks.tracking.metrics import Point, loss_points, plan_params
from okaeri.tasks.tracking.pages import Pages
from okaeri.tasks.tracking.store import connect, explained, log_points, ui_url
from okaeri.workspace import Workspace

CURVES = logging.getLogger("okaeri.curves")
"""Training logs each epoch here, with `model_variant`, `metrics` and `epoch` in the record."""
_LOCKS = "mlflow-runs"


class Run:
    """A parent run, with a child for each model and variant."""

    def __init__(self, workspace: Workspace, result: str, overrides: Mapping[str, Any]) -> None:
        self.workspace, self.result = workspace, result
        self.overrides = {name: without_secrets(str(value)) for name, value in overrides.items()}
        self.client, self.experiment = connect(workspace)
        self.name, self.status = result, "FINISHED"
        self.children: dict[ModelVariant, str] = {}
        self.nights_chart: str | None = None
        self._logged_losses: set[tuple[ModelVariant, str, int]] = set()
        self._lock = threading.Lock()
        tags = {"workspace": str(workspace.root), "result": result}
        with explained():
            self.id = self.client.create_run(self.experiment, None, tags, result).info.run_id

    @explained()
    def start_fitting(self, plan: Plan) -> None:
        """Open the children, so that their loss curves can be watched."""
        # An artifact store that cannot be used is better found before the fits than after them.
        self.client.log_text(self.id, plan.model_dump_json(indent=1), "plan.json")
        self.rename(f"{plan.final.day} {self.result}")
        params = self.overrides | plan_params(self.workspace.settings, plan)
        self.log(params | {"default": plan.default})
        for model_variant in plan.model_variants:
            self.log(params, child=model_variant)

    def log(
        self,
        params: Mapping[str, Any],
        points: Iterable[Point] = (),
        child: ModelVariant | None = None,
    ) -> None:
        """Log to the parent, or to a child, which is opened if it is new."""
        if child and child not in self.children:
            tags = {MLFLOW_PARENT_RUN_ID: self.id, **child._asdict()}
            opened = self.client.create_run(self.experiment, None, tags, f"{child} {self.name}")
            self.children[child] = opened.info.run_id
            params = {**params, **child._asdict()}
        log_points(self.client, self.children[child] if child else self.id, params, points)

    def log_losses(self, child: ModelVariant, points: Iterable[Point]) -> None:
        """Log the points of loss curves that are not there yet."""
        with self._lock:
            new = {(child, point.name, point.step): point for point in points}
            self.log({}, (new[key] for key in new.keys() - self._logged_losses), child)
            self._logged_losses |= new.keys()

    def rename(self, name: str) -> None:
        """Name the parent. Each child's name is its model, and then the parent's name."""
        self.name = " ".join([name, *map("=".join, self.overrides.items())])[:200]
        self.client.update_run(self.id, name=self.name)
        for model_variant, run_id in self.children.items():
            self.client.update_run(run_id, name=f"{model_variant} {self.name}")

    def describe(self, markdown: str) -> None:
        """Set the text at the top of the run's page."""
        self.client.set_tag(self.id, MLFLOW_RUN_NOTE, markdown)

    def links(self) -> dict[str, str]:
        """Return the addresses of this run's pages, by title."""
        if not (ui := ui_url(self.workspace)):
            return {}
        pages = Pages(ui, self.experiment)
        links = {"Report": pages.artifact(self.id, "report.html"), "MLflow run": pages.run(self.id)}
        for model in dict.fromkeys(child.model for child in self.children):
            variants = [run_id for child, run_id in self.children.items() if child.model == model]
            if len(variants) > 1:
                links[f"Compare {model}"] = pages.comparison(variants)
        return links | ({"Across nights": self.nights_chart} if self.nights_chart else {})


class _CurveHandler(logging.Handler):
    """Sends each epoch's losses to the child run of their model."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    def emit(self, record: logging.LogRecord) -> None:
        fields = vars(record)
        if (child := fields["model_variant"]) in self._run.children:
            # Training goes on without MLflow. What is missed is sent again with the scores.
            with suppress(OkaeriError), explained():
                self._run.log_losses(child, loss_points(fields["metrics"], fields["epoch"]))


@contextmanager
def open_run(workspace: Workspace, result: str, overrides: Mapping[str, Any]) -> Iterator[Run]:
    """Keep a run open during the block. An exception ends it as failed, or as killed."""
    with ExitStack() as stack:
        with locked(workspace, _LOCKS):
            run = Run(workspace, result, overrides)
            stack.enter_context(locked(workspace, f"{_LOCKS}/{run.id}"))
        close_dead_runs(workspace, run.client, run.experiment)
        if result != "backtest":
            CURVES.setLevel(logging.INFO)
            CURVES.addHandler(handler := _CurveHandler(run))
            stack.callback(CURVES.removeHandler, handler)
        try:
            yield run
        except BaseException as error:
            # If MLflow is what failed, a later `close_dead_runs` ends the run.
            with suppress(OkaeriError), explained():
                _end_early(run.client, run.id, *_ending(error))
            raise
        with explained():
            _end(run.client, run.id, run.status, children="FINISHED")


@explained()
def close_dead_runs(workspace: Workspace, client: MlflowClient, experiment: str) -> None:
    """End the workspace's runs whose process has died. They would show as running for ever."""
    with locked(workspace, _LOCKS):
        files = set(run_file(workspace, _LOCKS).glob("*.lock"))
        for file in files - (held := set(filter(is_held, files))):
            file.unlink(missing_ok=True)
        alive = {file.stem for file in held}
        for run in client.search_runs([experiment], "attributes.status = 'RUNNING'"):
            is_ours = run.data.tags.get("workspace") == str(workspace.root)
            if is_ours and run.info.run_id not in alive:
                _end_early(client, run.info.run_id, "KILLED", "Its process ended before it did.")


def _ending(error: BaseException) -> tuple[str, str]:
    """Return the status and the reason for an exception."""
    if not isinstance(error, Exception):
        return "KILLED", "It was stopped."
    return "FAILED", str(failures.explained(error))


def _end_early(client: MlflowClient, run_id: str, status: str, reason: str) -> None:
    client.set_tag(run_id, MLFLOW_RUN_NOTE, f"**The run did not finish.** {reason}")
    client.set_tag(run_id, "result", status.lower())
    _end(client, run_id, status, children=status)


def _end(client: MlflowClient, run_id: str, status: str, children: str) -> None:
    experiment = client.get_run(run_id).info.experiment_id
    still_open = f"tags.{MLFLOW_PARENT_RUN_ID} = '{run_id}' and attributes.status = 'RUNNING'"
    for child in client.search_runs([experiment], still_open):
        client.set_terminated(child.info.run_id, children)
    client.set_terminated(run_id, status)
