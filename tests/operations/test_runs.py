"""Whole runs in this process, on the real DuckDB and MLflow. Prefect is in test_commands."""

import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from okaeri.app.demo.site import Rewound
from okaeri.app.status import read_status
from okaeri.errors import InputError, OkaeriError
from okaeri.flows import daily
from okaeri.flows.backtest import run_backtest
from okaeri.flows.train import TrainParameters, run_training
from okaeri.serving.event_store import EventStore, Posting
from okaeri.serving.release_state import serving_version, stored_versions
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.tasks.release import erasure, publishing
from okaeri.tasks.release.log_checks import check_searches
from okaeri.tasks.runtime import schedule
from okaeri.tasks.tracking import connect
from okaeri.tasks.tracking.registry import update_registry
from okaeri.workspace import Workspace
from tests.operations.helpers import AS_OF, DAY, answers, configured, copy_to, noon_zone, small_shop

FIRST = f"{AS_OF}.1"


def train(workspace, as_of=None, **options):
    return run_training(workspace, TrainParameters(as_of, ("revisit",), **options))


def train_again(workspace):
    return train(workspace, force=True)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    workspace, _ = small_shop(tmp_path_factory.mktemp("runs") / "店 it's 100%41 ?#")
    items = pd.read_csv(workspace.root / "logs" / "items.csv")
    items["title"] = "<script>alert(1)</script> " + items["title"]
    items.to_csv(workspace.root / "logs" / "items.csv", index=False)
    return workspace, train(workspace)


@pytest.fixture
def workspace(original, tmp_path):
    return copy_to(original[0], tmp_path / "copy", keep_versions=2)


def champion(workspace):
    return connect(workspace)[0].get_model_version_by_alias("okaeri", "champion")


def test_mlflow_has_a_child_run_for_each_model_and_variant(original):
    workspace, outcome = original
    client, experiment = connect(workspace)
    parent = client.get_run(champion(workspace).run_id)
    children = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    by_choice = {(run.data.tags["model"], run.data.tags["variant"]): run for run in children}
    assert set(by_choice) == set(outcome.plan.model_variants)
    for score in outcome.validation.evaluation.scores:
        logged = by_choice[score.model_variant].data
        assert logged.metrics["recall_at_5"] == score.metrics["recall_at_5"]
        assert logged.metrics["accuracy"] == score.metrics["accuracy"]
        assert logged.metrics["slice/unseen/mrr"] == score.slices["unseen"]["mrr"]
        assert logged.params["data_fingerprint"] == outcome.plan.final.fingerprint
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}


def test_the_report_stands_alone_and_keeps_secrets(original):
    workspace, outcome = original
    page = outcome.report.read_text("utf-8")
    assert page.index(f"Version {FIRST} is published") < page.index("Models against baselines")
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"<script|https?://|\bsrc=", page)
    searches = pd.read_csv(next((workspace.root / "logs" / "searches").iterdir()))
    assert not re.search(r"\bu\d+\b", page)
    assert not [query for query in set(searches["query"]) if len(query) > 8 and query in page]


def test_a_moved_workspace_trains_serves_and_opens_its_artifacts(workspace, tmp_path):
    connect(workspace)
    before = answers(workspace)
    moved = Workspace.open(shutil.move(workspace.root, tmp_path / "moved 店"))
    assert answers(moved) == before
    client, _ = connect(moved)
    report = client.download_artifacts(champion(moved).run_id, "report.html", str(tmp_path))
    assert FIRST in Path(report).read_text("utf-8")

    assert train_again(moved).published


def test_the_registry_follows_rollbacks_and_pruning_in_this_copy_alone(original, workspace):
    second, third = (train_again(workspace).version for _ in range(2))
    client, _ = connect(workspace)
    registered = client.search_model_versions("name = 'okaeri'")
    assert {entry.tags["version"] for entry in registered} == {second, third}
    assert stored_versions(workspace) == [second, third]
    assert len(list(workspace.root.rglob("MLmodel"))) == 2
    assert champion(workspace).tags["version"] == third
    publishing.roll_back(workspace)
    update_registry(workspace)
    assert champion(workspace).tags["version"] == second
    assert list(original[0].root.rglob("MLmodel"))


def test_deleted_versions_leave_every_store_that_has_them_even_after_a_move(
    workspace, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team := f"sqlite:///{tmp_path}/team.db")
    uploaded = train_again(workspace).version
    moved = Workspace.open(shutil.move(workspace.root, tmp_path / "renamed"))
    train_again(moved)
    publishing.prune_versions(moved, keep=1)
    update_registry(moved)

    def registered():
        entries = mlflow.MlflowClient(team).search_model_versions("name = 'okaeri-copy'")
        return [entry.tags["version"] for entry in entries]

    assert registered() == [uploaded], "it might have been a copy, whose original still serves this"
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    train_again(moved)
    erasure.delete_versions(moved, [FIRST, uploaded])
    with pytest.raises(OkaeriError, match=f"team.db still has version {uploaded}"):
        erasure.check_uploads(moved, give_up=False)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", team)
    train_again(moved)
    erasure.delete_versions(moved, [])
    erasure.check_uploads(moved, give_up=False)
    assert (registered(), list(moved.root.rglob("MLmodel"))) == ([], [])
    assert len(list((tmp_path / "mlruns").rglob("profile.npy"))) == 1


def test_a_missing_day_is_refused_until_forced(workspace):
    refused = train(workspace, AS_OF + DAY)
    assert (refused.result, serving_version(workspace)) == ("refused", FIRST)
    assert f"The events of {AS_OF} are missing" in read_status(workspace)["last_run"]["reason"]
    assert f"The events of {AS_OF} are missing" in refused.report.read_text("utf-8")
    assert train(workspace, AS_OF + 40 * DAY).result == "refused"

    forced = train(workspace, AS_OF + DAY, force=True)
    assert forced.version == serving_version(workspace) != FIRST
    assert "The gate was waived" in forced.report.read_text("utf-8")


def test_even_a_refused_run_drops_old_posted_searches(workspace):
    long_ago = EventStore(Rewound.to(workspace, AS_OF))
    long_ago.add(long_ago.rows(Posting(searches=[{"user_id": "u1", "query": "old"}])))
    assert train(workspace, AS_OF + DAY).result == "refused"
    assert long_ago.user_ids(since=AS_OF - DAY) == []


def test_a_run_on_a_log_that_has_stopped_says_so(original):
    assert f"The log is stale: it ends on {AS_OF - DAY}" in original[1].report.read_text("utf-8")


def test_a_date_in_the_future_is_bad_input_even_when_forced(workspace):
    with pytest.raises(InputError, match="in the future"):
        train(workspace, workspace.now().date() + 3 * DAY, force=True)


def test_an_export_that_stops_at_noon_is_refused(workspace):
    file = next((workspace.root / "logs" / "events").iterdir())
    events = pd.read_csv(file)
    events[events["timestamp"] < f"{AS_OF - DAY} 12"].to_csv(file, index=False)
    assert "are cut short" in train(workspace).verdict()


def test_frozen_searches_are_needed_only_up_to_the_event_window(workspace):
    file = next((workspace.root / "logs" / "searches").iterdir())
    searches = pd.read_csv(file)
    plan = plan_run(workspace, ingest(workspace))
    for end, passed in (
        (plan.final.searches_until, True),
        (plan.final.searches_until - DAY, False),
    ):
        searches[searches["timestamp"] < str(end)].to_csv(file, index=False)
        [check] = check_searches(workspace, ingest(workspace), plan)
        assert (check.passed, check.blocking) == (passed, False)


def test_a_backdated_run_is_kept_back_and_an_unchanged_one_makes_no_version(workspace):
    assert train(workspace).result == read_status(workspace)["last_run"]["kind"] == "unchanged"
    assert [train(workspace, AS_OF - DAY).result for _ in range(2)] == ["kept back", "unchanged"]
    assert stored_versions(workspace) == [f"{AS_OF - DAY}.1", FIRST]
    assert serving_version(workspace) == champion(workspace).tags["version"] == FIRST


def test_a_run_without_the_model_that_serves_is_kept_back_until_it_is_named(workspace):
    popular = TrainParameters(models=("popular",))
    outcome = run_training(workspace, popular)
    assert (outcome.result, serving_version(workspace)) == ("kept back", FIRST)
    assert "lacks the model that serves, blend" in outcome.verdict()
    assert run_training(workspace, replace(popular, force=True)).published
    assert train(workspace).result == "kept back"
    assert train(Workspace.open(workspace.root, {"model": "revisit"})).published


def test_an_experiment_changes_nothing_but_the_reports_the_cache_and_mlflow(workspace):
    def state():
        files = [*workspace.versions.rglob("*"), *workspace.root.glob("live/**/*")]
        return {file: file.stat().st_mtime_ns for file in files if file.name != ".lock"}

    before, entries = state(), set(workspace.cache.glob("steps/*"))
    changed = Workspace.open(workspace.root, overrides := {"timezone": "Asia/Tokyo", "seed": 3})
    outcome = train(changed, publish=False, overrides=overrides)
    assert (outcome.result, outcome.version, outcome.report.exists()) == ("experiment", None, True)
    assert outcome.validation.evaluation.scores
    with pytest.raises(InputError, match="no model"):
        run_training(changed, TrainParameters(models=("revist",), publish=False))
    assert state() == before
    assert entries < set(workspace.cache.glob("steps/*"))


def test_a_held_items_file_stops_the_night(workspace):
    file = workspace.root / "logs" / "items.csv"
    items = pd.read_csv(file)
    items.assign(item_id="SKU-" + items["item_id"]).to_csv(file, index=False)
    assert (train(workspace).result, serving_version(workspace)) == ("refused", FIRST)
    assert "okaeri items accept" in read_status(workspace)["problems"][0]


def test_a_late_failure_shows_in_status_and_leaves_no_version(workspace):
    (workspace.root / "reports" / f"{AS_OF}.2.html" / "in the way").mkdir(parents=True)
    with pytest.raises(OkaeriError, match="Is a directory"):
        train_again(workspace)
    found = read_status(workspace)
    assert (found["serving"], found["last_run"]["kind"]) == (FIRST, "failed")
    assert stored_versions(workspace) == [FIRST]


def test_a_backtest_gives_each_date_the_score_of_its_own_run(original, workspace):
    backtest = run_backtest(workspace, AS_OF - 22 * DAY, AS_OF + 11 * DAY, 11, ["revisit"])
    assert list(backtest.skipped) == [AS_OF - 22 * DAY, AS_OF + 11 * DAY]
    assert backtest.evaluations[AS_OF] == original[1].validation.evaluation
    client, experiment = connect(workspace)
    [child] = client.search_runs([experiment], f"params.last = '{AS_OF}' and tags.variant = 'raw'")
    series = client.get_metric_history(child.info.run_id, "hits_at_5")
    assert [point.step for point in series] == [0, 11]
    assert [point.value for point in series] == list(backtest.series()["revisit:raw"].values())
    assert stored_versions(workspace) == [FIRST]


class TestTheScheduledRun:
    @pytest.fixture(autouse=True)
    def revisit_alone(self, monkeypatch):
        monkeypatch.setattr(daily, "TrainParameters", partial(TrainParameters, models=("revisit",)))

    def test_its_date_is_the_scheduled_day_in_the_workspaces_zone(self, workspace):
        settings = workspace.settings.model_copy(update={"timezone": "Asia/Tokyo"})
        in_tokyo = Workspace(workspace.root, settings)
        due = datetime.fromisoformat(f"{AS_OF - DAY}T18:00Z")
        assert daily.run_daily(in_tokyo, due, by_schedule=False).as_of == AS_OF

    def test_runs_that_piled_up_become_one(self, workspace):
        workspace = configured(workspace.root, noon_zone(), schedule="0 0 * * *", wait_hours=0)
        midnight = schedule.last_due(workspace, datetime.now(UTC))
        assert schedule.missed_run(workspace, paused=False) is None
        (workspace.root / "run" / "handled").write_text((midnight - 3 * DAY).isoformat())
        assert schedule.missed_run(workspace, paused=False) == midnight
        first, *others = (daily.run_daily(workspace, midnight - n * DAY, True) for n in (2, 0, 1))
        assert "The log is stale" in first.verdict()
        assert [other.split(":")[0] for other in others] == ["Skipped", "Skipped"]
        assert schedule.missed_run(workspace, paused=False) is None
