"""`okaeri train` as a process with its own Prefect server, and what can befall it."""

import json
import os
import resource
import signal
import socket
from collections import defaultdict

import pytest

from tests.operations.helpers import (
    AS_OF,
    DAY,
    answers,
    assert_all_end,
    copy_to,
    in_prefect,
    read_until,
    run,
    small_shop,
    start,
    status,
)
from tests.service.helpers import copy_of

TRAIN = ("train", "--models", "revisit")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    workspace, _ = small_shop(
        tmp_path_factory.mktemp("commands") / "day=1" / "店[1] it's 100%41 ?#"
    )
    done = run(workspace, *TRAIN, "--json", cwd=home, env=os.environ | {"HOME": str(home)})
    return workspace, done, home


@pytest.fixture
def workspace(original, tmp_path):
    return copy_to(original[0], tmp_path / "copy")


def test_train_publishes_and_prefect_records_every_step(original):
    workspace, done, home = original
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr.lower()
    result = json.loads(done.stdout)
    assert (result["as_of"], result["published"]) == (str(AS_OF), True)
    assert {"model", "variant", "mrr", "recall_at_5"} <= set(result["metrics"][0])
    assert status(workspace)["serving"] == result["version"]

    runs = in_prefect(workspace, "select name, state_type from flow_run")
    assert runs == [(f"train {AS_OF}", "COMPLETED")]
    tasks = dict(in_prefect(workspace, "select name, state_type from task_run"))
    assert {"ingest", "check scores", "publish", "tidy up"} <= set(tasks)
    assert set(tasks.values()) == {"COMPLETED"}
    [(page,)] = in_prefect(workspace, "select data from artifact")
    assert "| revisit:smoothed |" in page
    assert in_prefect(workspace, "select 1 from log where message like 'Fitting again%'")
    assert not list(home.iterdir())


def test_the_edges_of_the_task_graph_are_the_data_that_tasks_pass_on(original):
    rows = in_prefect(original[0], "select id, name, task_inputs from task_run")
    names = {run_id.replace("-", ""): name for run_id, name, _ in rows}
    sources = defaultdict(set)
    for _, name, inputs in rows:
        for edges in json.loads(inputs).values():
            sources[name] |= {names[edge["id"].replace("-", "")] for edge in edges}
    assert sources["ingest"] == set()
    assert sources["check logs"] == {"ingest"}
    assert sources["make features"] == {"ingest", "plan training", "make features"}
    assert {"score models", "check logs"} <= sources["check scores"]


def test_kills_a_full_disk_and_two_runs_at_once_do_no_harm(workspace):
    before = answers(workspace)
    for how, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        process = start(workspace, *TRAIN, "--as-of", AS_OF - DAY, "--force")
        read_until(process.stderr, "Fitting on")
        children = process.children(recursive=True)
        process.send_signal(how)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == code
        assert_all_end(children)

    assert "Its process was killed" in " ".join(status(workspace)["problems"])

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, 5_000))

    full = run(workspace, *TRAIN, "--as-of", AS_OF - 2 * DAY, "--force", preexec_fn=fill_disk)
    assert full.returncode == 1
    # The error may quote a line of a server's log, which the full disk cut off at any point.
    assert full.stderr.splitlines()[-1].startswith("okaeri: ")
    assert not any(line.startswith("Traceback") for line in full.stderr.splitlines())
    assert answers(workspace) == before

    both = [start(workspace, *TRAIN, "--force") for _ in range(2)]
    assert "Waiting for another run" in "".join(one.communicate(timeout=300)[1] for one in both)
    assert [one.returncode for one in both] == [0, 0]
    assert status(workspace)["serving"] == f"{AS_OF}.3"
    assert answers(workspace) == before
    states = in_prefect(workspace, "select state_type from flow_run order by created")
    assert [state for (state,) in states] == ["COMPLETED", *["CRASHED"] * 2, *["COMPLETED"] * 2]


@pytest.mark.services
def test_fits_side_by_side_under_prefect_equal_those_made_one_by_one(trained, tmp_path):
    done = run(copy_of(trained, tmp_path / "copy"), "train", "--json")
    assert json.loads(done.stdout)["result"] == "unchanged", done.stderr


def test_a_changed_setting_makes_an_experiment_that_status_does_not_show(workspace):
    before = status(workspace)
    done = run(workspace, *TRAIN, "--set", "revisit.frequency_cells=3", "--json")
    assert (done.returncode, json.loads(done.stdout)["result"]) == (0, "experiment")
    assert run(workspace, *TRAIN, "--set", "revisit.cels=3").returncode == 2
    assert status(workspace) == before


def test_bad_input_gets_one_line(workspace):
    done = run(workspace, "train", "--models", "revist")
    assert done.returncode == 2
    assert done.stderr.startswith("okaeri: There is no model 'revist'.")
    assert done.stderr.count("\n") == 1
    assert status(workspace)["last_run"]["kind"] == "failed"


def test_a_backtest_that_fails_is_no_failed_training_run(workspace):
    assert run(workspace, "backtest", "--models", "revist").returncode == 2
    assert status(workspace)["last_run"]["kind"] == "published"


def test_results_are_utf8_whatever_the_locale(workspace):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = run(workspace, "recommend", "--user", "花子", env=ascii_only, encoding="utf-8")
    assert "花子" in done.stdout, done.stderr


def test_a_team_server_that_is_down_gets_one_line(workspace):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}/api"
        done = run(workspace, *TRAIN, env=os.environ | {"PREFECT_API_URL": url})
    assert done.returncode == 1
    assert done.stderr.startswith("okaeri: The Prefect server in PREFECT_API_URL does not answer")
    assert "secret" not in done.stderr
