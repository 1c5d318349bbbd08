"""A workspace that the first release made opens whole. `make_format_1.py` says what is in it."""

import json
import shutil
import stat
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from okaeri import Recommender, Workspace
from okaeri.app.status import read_status
from okaeri.serving.ab_test import latest_test
from okaeri.serving.exposures import Exposures
from okaeri.serving.release_state import history
from okaeri.tasks.release import publishing
from okaeri.tasks.tracking import connect
from okaeri.tasks.tracking.registry import update_registry

ARCHIVE = Path(__file__).with_name("format-1.tar.xz")
WINDOW, WEIGHTED, TREES = VERSIONS = ("2024-02-28.1", "2024-02-29.1", "2024-03-01.1")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def expected(unpacked):
    return json.loads((unpacked / "expected.json").read_bytes())


@pytest.fixture
def workspace(unpacked, tmp_path):
    return Workspace.open(shutil.copytree(unpacked / "bookshop", tmp_path / "bookshop"))


def assert_same(rows, stored, label=""):
    """The same items in the same order, with the same scores. Reasons may be worded better."""
    items = rows[["request_id", "item_id"]].to_numpy().tolist()
    assert items == [row[:2] for row in stored], label
    assert rows["score"].tolist() == pytest.approx([row[2] for row in stored], 1e-5, 1e-7), label
    assert rows["reason"].str.len().gt(0).all(), label


def test_its_settings_versions_and_history_are_there(workspace, expected):
    assert (workspace.settings.timezone, workspace.settings.neural.max_epochs) == ("Asia/Tokyo", 2)
    assert stat.S_IMODE(workspace.root.stat().st_mode) == 0o700
    status = read_status(workspace)
    assert (status["serving"], status["held"]) == (WEIGHTED, True)
    for version, stored in zip(status["versions"], expected["status"]["versions"], strict=True):
        assert all(version[name] == stored[name] for name in ("version", "default", "models"))
    assert [(event.kind, event.version) for event in history(workspace)] == [
        *(("published", version) for version in VERSIONS),
        *(("rolled back", version) for version in (*VERSIONS, WEIGHTED)),
    ]
    assert publishing.roll_back(workspace) == WINDOW
    assert publishing.release(workspace) == TREES


@pytest.mark.parametrize("version", VERSIONS)
def test_every_model_of_a_version_gives_the_same_lists(version, workspace, expected):
    # These lists were made before anything was posted.
    (workspace.root / "live" / "posted.sqlite").unlink()
    publishing.roll_back(workspace, version)
    recommender = Recommender(workspace)
    assert len(expected["lists"][version]) == 10
    for name, stored in expected["lists"][version].items():
        assert_same(recommender.recommend(expected["requests"], *name.split(":")), stored, name)


def test_posted_events_and_searches_still_count(workspace, expected):
    rows = Recommender(workspace).recommend(expected["requests_after_posts"], "blend")
    assert_same(rows, expected["lists_after_posts"])


def test_the_ab_test_goes_on_with_the_same_arms_and_exposures(workspace, expected):
    recommender = Recommender(workspace)
    assert {user: recommender.arm(user) for user in expected["arms"]} == expected["arms"]
    exposed = Exposures(workspace, latest_test(workspace)).table()["user_id"].to_pylist()
    assert set(exposed) == {user for user, arm in expected["arms"].items() if arm}
    assert_same(recommender.recommend(expected["requests"]), expected["lists_in_the_test"])


def test_mlflow_has_the_runs_and_its_registered_model_loads(workspace, expected):
    import mlflow

    update_registry(workspace)
    client, experiment = connect(workspace)
    runs = client.search_runs([experiment], "tags.result = 'published'")
    assert {run.info.run_name for run in runs if "mrr" in run.data.metrics} == set(VERSIONS)
    champion = client.get_model_version_by_alias("okaeri", "champion")
    assert champion.tags["version"] == WEIGHTED
    assert champion.source.startswith(workspace.root.as_uri())

    # The first release gave its registered models no block list.
    for name in ("blocked.txt", "live/posted.sqlite"):
        (workspace.root / name).unlink()
    rows = mlflow.pyfunc.load_model(champion.source).predict(pd.DataFrame(expected["requests"]))
    served = Recommender(workspace).recommend(expected["requests"], "blend")
    assert list(rows["item_id"]) == list(served["item_id"])
    # It has the version's own items in place of the items file, which moves scores a little.
    assert list(rows["score"]) == pytest.approx(list(served["score"]), 1e-3)
