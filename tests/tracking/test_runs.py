"""What a run shows in MLflow, while it lasts and after it has ended."""

import json
import logging
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import parse_qs

import pytest

import okaeri
from okaeri.errors import InputError
from okaeri.serving.release_state import read_release_state, stored_versions
from okaeri.tasks.evaluation.results import Curve
from okaeri.tasks.tracking import connect
from okaeri.tasks.tracking.lifecycle import close_dead_runs
from okaeri.tasks.tracking.runs import log_training, tracked_run
from tests.test_docs import ROOT, examples

NOTE = "mlflow.note.content"


def family(workspace, condition):
    """The one run that meets a condition, and its children."""
    client, experiment = connect(workspace)
    [parent] = client.search_runs([experiment], condition)
    children = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    return parent, children


def with_id(workspace, run):
    return family(workspace, f"attributes.run_id = '{run.id}'")


def test_a_published_run_has_its_verdict_and_children_named_for_it(workspace, outcome):
    parent, children = family(workspace, f"attributes.run_name = '{outcome.version}'")
    assert parent.data.tags[NOTE].startswith(f"**Version {outcome.version} is published.")
    assert {run.info.run_name for run in children} == {
        f"{variant} {outcome.version}" for variant in outcome.plan.model_variants
    }
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}


def test_the_main_metrics_are_in_the_seven_rows_that_compare_shows(workspace, outcome):
    evaluation = outcome.validation.evaluation
    others = {"placements": {"similar": evaluation}, "live": evaluation.against_baseline}
    validation = outcome.validation.model_copy(update=others)
    with tracked_run(workspace) as run:
        log_training(run, outcome.changed(validation=validation), None)
    parent, children = with_id(workspace, run)
    for one in (parent, *children):
        shown = sorted(one.data.metrics)[:7]
        assert {"mrr", "recall_at_1", "recall_at_5", "recall_at_20", "hits_at_5"} <= set(shown)
    logged = parent.data.metrics
    assert logged["versus/no_live_events"] == evaluation.against_baseline.interval.value
    assert logged["scores/similar/revisit/smoothed/mrr"] == logged["mrr"]


def test_one_link_plots_each_variant_on_each_night(two_nights, workspace, outcome):
    parent, _ = family(workspace, f"attributes.run_name = '{outcome.version}'")
    [link] = re.findall(r"\[Across nights\]\((.*?)\)", parent.data.tags[NOTE])
    run_ids = json.loads(parse_qs(link.partition("?")[2])["runs"][0])
    client, _ = connect(workspace)
    for run_id, variant in zip(run_ids, outcome.plan.of("revisit"), strict=True):
        points = client.get_metric_history(run_id, "mrr")
        assert {
            datetime.fromtimestamp(p.timestamp / 1000, UTC).date(): p.value for p in points
        } == {
            night.as_of: round(score.metrics["mrr"], 4)
            for night in two_nights[1]
            for score in night.validation.evaluation.scores
            if score.model_variant == variant
        }


def test_losses_arrive_during_the_fit_and_are_not_repeated_after_it(workspace, outcome):
    variant = outcome.plan.default
    curve = Curve(model_variant=variant, name="loss", values=(3.0, 2.0))
    validation = outcome.validation.model_copy(update={"curves": (curve,)})
    epoch = {"model_variant": variant, "metrics": {"loss": 3.0}, "epoch": 1}

    def losses():
        points = run.client.get_metric_history(run.children[variant], "training/loss")
        return sorted((point.step, point.value) for point in points)

    with tracked_run(workspace) as run, ThreadPoolExecutor(1) as fit:
        run.start_fitting(outcome.plan)
        fit.submit(logging.getLogger("okaeri.curves").info, "", extra=epoch).result()
        close_dead_runs(workspace, run.client, run.experiment)
        assert with_id(workspace, run)[0].info.status == "RUNNING"
        assert losses() == [(1, 3.0)]
        log_training(run, outcome.changed(validation=validation), None)
    assert losses() == [(1, 3.0), (2, 2.0)]


def test_a_refused_run_is_not_shown_as_finished(workspace, outcome):
    refused = outcome.changed(result="refused", version=None, reasons=("It lost.",))
    with tracked_run(workspace) as run:
        log_training(run, refused, None)
    parent, _ = with_id(workspace, run)
    assert (parent.info.status, parent.info.run_name) == ("FAILED", f"{outcome.as_of} refused")
    assert "It lost." in parent.data.tags[NOTE]


@pytest.mark.parametrize(
    ("error", "status", "reason"),
    [
        (InputError("The log is empty."), "FAILED", "The log is empty."),
        (KeyError("a private query"), "FAILED", "An unforeseen KeyError was raised"),
        (KeyboardInterrupt(), "KILLED", "It was stopped."),
    ],
)
def test_an_exception_ends_the_run_and_its_children(error, status, reason, workspace, outcome):
    def fail():
        with tracked_run(workspace) as run:
            run.start_fitting(outcome.plan)
            raise error

    with pytest.raises(type(error)):
        fail()
    parent, children = family(workspace, f"tags.result = '{status.lower()}'")
    assert {run.info.status for run in (parent, *children)} == {status}
    assert parent.data.tags[NOTE].startswith(f"**The run did not finish.** {reason}")
    assert "private" not in parent.data.tags[NOTE]


def test_the_run_of_a_killed_process_is_ended_by_the_next(workspace):
    script = (
        "import os, sys, okaeri; from okaeri.tasks.tracking.runs import tracked_run\n"
        "with tracked_run(okaeri.Workspace.open(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run([sys.executable, "-c", script, workspace.root])
    assert killed.returncode == -signal.SIGKILL
    with tracked_run(workspace):
        assert family(workspace, "attributes.status = 'KILLED'")


def test_the_manuals_sweep_lands_in_mlflow_and_changes_nothing_else(workspace, outcome):
    def state():
        client, _ = connect(workspace)
        settings = (workspace.root / "okaeri.toml").read_bytes()
        registered = [entry.version for entry in client.search_model_versions()]
        return read_release_state(workspace), stored_versions(workspace), settings, registered

    before, sweep = state(), examples("python", [ROOT / "docs/mlflow.md"])[0]
    exec(sweep.replace('"okaeri-demo"', repr(str(workspace.root))), names := {})
    assert state() == before
    assert names["scores"]["mrr"].nunique() > 1
    for row in names["scores"].itertuples():
        name = f"{outcome.as_of} experiment revisit.recency_cells={row.cells}"
        parent, _ = family(workspace, f"attributes.run_name = '{name}'")
        assert parent.data.params["revisit.recency_cells"] == str(row.cells)
        assert parent.data.metrics["mrr"] == row.mrr


def test_an_experiment_that_changes_nothing_scores_as_the_night_did(workspace, outcome):
    table = okaeri.evaluate(workspace, "revisit").set_index(["model", "variant"])
    assert table.to_dict("index") == {
        score.model_variant: score.metrics for score in outcome.validation.evaluation.scores
    }
