"""The registered model, and the alias `champion`."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from okaeri import Recommender, Workspace
from okaeri.serving.release_state import read_release_state
from okaeri.tasks.release import publishing
from okaeri.tasks.tracking import connect
from okaeri.tasks.tracking.champion import follow_champion
from okaeri.tasks.tracking.registry import update_registry
from okaeri.tasks.tracking.runs import tracked_run
from tests.test_docs import ROOT, examples

PLACEMENTS = """
[email]
where = { price = { max = 900 } }
max_per = { author = 1 }
pin = [{ item_id = "b7", position = 2, until = 2099-01-31T09:30:00 }]

[cheap-books]
kind = "trending"
unless = { genre = "Supplies" }
boost = [{ where = { price = { max = 700 } }, by = 3 }]
"""
REQUESTS = [
    {"user_id": "u7", "k": 1000},
    {"user_id": 12, "k": 3, "where": {"price": {"max": 900}}},
    {"user_id": "new", "k": 3, "events": [{"item_id": "b3"}], "searches": [{"query": "料理"}]},
]


def champion(workspace):
    return connect(workspace)[0].get_model_version_by_alias("okaeri", "champion")


@pytest.fixture(scope="module")
def registered(trained, tmp_path_factory):
    """A workspace with every model, registered with a plugin while `b1` was blocked."""
    root = shutil.copytree(trained.root, tmp_path_factory.mktemp("registry") / "shop")
    (root / "blocked.txt").write_text("b1\n")
    (root / "placements.toml").write_text(PLACEMENTS)
    (root.parent / "shop_plugin.py").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root.parent)
        update_registry(workspace := Workspace.open(root, {"plugins": ["shop_plugin"]}))
    return workspace


def test_the_model_leaves_out_what_is_blocked_or_not_listed_now(registered):
    model = mlflow.pyfunc.load_model(champion(registered).source)
    rows = model.predict(pd.DataFrame(REQUESTS))
    assert list(rows) == model.metadata.get_output_schema().input_names()
    assert {"user_id", "k", "events", "where"} <= {*model.metadata.get_input_schema().input_names()}

    items = pd.read_csv(registered.root / "logs/items.csv", parse_dates=["listed_until"])
    expired = set(items["item_id"][items["listed_until"] < registered.now()])
    assert expired
    listed = set(rows["item_id"][rows["user_id"] == "u7"])
    assert listed == set(items["item_id"]) - expired - {"b1"}
    served = Recommender(registered).recommend(REQUESTS[1:])
    assert list(rows["item_id"][len(listed) :]) == list(served["item_id"])


def test_the_model_obeys_the_sites_placements_as_the_service_does(registered):
    model = mlflow.pyfunc.load_model(champion(registered).source)
    names = ["email", "cheap-books", "for-you", "email"]
    requests = [{"user_id": f"u{n}", "placement": name} for n, name in enumerate(names, 5)]
    rows, served = (
        model.predict(pd.DataFrame(requests)),
        Recommender(registered).recommend(requests),
    )
    columns = ["user_id", "rank", "item_id", "reason"]
    assert rows[columns].to_dict("records") == served[columns].to_dict("records")
    assert len(rows) == 40


def test_the_manuals_example_loads_it(registered):
    example = examples("python", [ROOT / "docs/mlflow.md"])[1]
    try:
        exec(example.replace("okaeri-demo", str(registered.root)), names := {})
    finally:
        mlflow.set_tracking_uri(None)
    assert list(names["lists"]["rank"]) == [1, 2, 3, 4, 5]


def needed_by(names):
    """These packages, and all that they depend on."""
    found = set()
    while names:
        if (name := canonicalize_name(names.pop())) not in found:
            found.add(name)
            needs = map(Requirement, metadata.requires(name) or ())
            names += [one.name for one in needs if not one.marker or one.marker.evaluate()]
    return found


def test_it_answers_with_nothing_but_its_own_requirements(registered, tmp_path):
    folder = Path(
        mlflow.artifacts.download_artifacts(champion(registered).source, dst_path=tmp_path)
    )
    lines = (folder / "requirements.txt").read_text().split()
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", line) for line in lines)
    (packages := tmp_path / "packages").mkdir()
    for package in map(metadata.distribution, needed_by([x.partition("==")[0] for x in lines])):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(package.locate_file(top))
    script = (
        "import json, sys, mlflow, pandas\n"
        "model = mlflow.pyfunc.load_model(sys.argv[1])\n"
        "assert 'shop_plugin' in sys.modules\n"
        "print(len(model.predict(pandas.DataFrame(json.loads(sys.argv[2])))))"
    )
    command = [sys.executable, "-SPc", script, folder, json.dumps(REQUESTS[1:])]
    environment = os.environ | {"PYTHONPATH": str(packages)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "6\n", done.stderr


def serving(workspace):
    state = read_release_state(workspace)
    assert champion(workspace).tags["version"] == state.serving
    return state.serving, state.held


def test_moving_champion_serves_that_version_and_the_newest_ends_the_hold(two_nights, workspace):
    older, newer = (night.version for night in two_nights[1])
    client, _ = connect(workspace)
    client.set_registered_model_alias("okaeri", "champion", "1")
    with tracked_run(workspace, "experiment"):
        assert read_release_state(workspace).serving == newer
    with tracked_run(workspace):
        assert serving(workspace) == (older, True)
    client.set_registered_model_alias("okaeri", "champion", "2")
    follow_champion(workspace, client, "okaeri")
    assert serving(workspace) == (newer, False)


def test_an_alias_that_lags_behind_a_rollback_does_not_undo_it(workspace):
    older = publishing.roll_back(workspace)
    follow_champion(workspace, connect(workspace)[0], "okaeri")
    update_registry(workspace)
    assert serving(workspace) == (older, True)


def test_champion_is_moved_back_from_a_damaged_version_with_the_reason(two_nights, workspace):
    older, newer = (night.version for night in two_nights[1])
    (workspace.versions / older / "manifest.json").write_text("")
    client, _ = connect(workspace)
    client.set_registered_model_alias("okaeri", "champion", "1")
    follow_champion(workspace, client, "okaeri")
    assert serving(workspace) == (newer, False)
    assert f"{older} is damaged" in client.get_model_version("okaeri", "1").description
