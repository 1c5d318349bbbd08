import json
import os
import shlex
import signal
import subprocess
import sysconfig
from configparser import ConfigParser

import httpx
import psutil
import pytest
from mlflow import MlflowClient
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from okaeri.flows.train import TrainParameters, run_training
from okaeri.workspace import USER
from tests.operations.helpers import (
    AS_OF,
    DAY,
    assert_all_end,
    configured,
    noon_zone,
    read_until,
    run,
    small_shop,
    status,
    up,
)
from tests.service.helpers import eventually
from tests.test_docs import examples

http = httpx.Client(trust_env=False, timeout=60)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Up again, long after its last scheduled run, and with no new logs."""
    root = tmp_path_factory.mktemp("up") / "店 it's 100%41 ?#"
    small_shop(root)
    workspace = configured(root, noon_zone(), wait_hours=0, schedule="0 0 * * *")
    for day in (AS_OF - DAY, AS_OF):
        run_training(workspace, TrainParameters(day, ("revisit",), force=True))
    http.auth = (USER, workspace.secret)
    (root / "run" / "handled").write_text(f"{AS_OF}T00:00Z")
    # As if another user's Prefect had taken this name in the shared temporary folder.
    (root.parent / "runner_storage").touch()
    with up(workspace, env=os.environ | {"TMPDIR": str(root.parent)}) as (process, urls):
        yield workspace, process, urls


def prefect(urls, things, **query):
    return http.post(f"{urls['prefect']}/api/{things}/filter", json=query).json()


def test_the_deployments_and_the_service_are_there(site):
    _, _, urls = site
    deployments = {one["name"]: one for one in prefect(urls, "deployments")}
    assert set(deployments) == {"train", "daily-retrain", "backtest"}
    [nightly] = deployments["daily-retrain"]["schedules"]
    assert nightly["schedule"]["cron"] == "0 0 * * *"
    for name in ("train", "backtest"):
        fields = deployments[name]["parameter_openapi_schema"]["properties"].values()
        assert all(field["description"] and "default" in field for field in fields)
    answer = http.post(f"{urls['api']}/v1/recommend", json={"user_id": "u1"}).json()
    assert answer["version"] == f"{AS_OF}.1"


def test_a_second_up_says_where_the_first_is(site):
    workspace, _, urls = site
    second = run(workspace, "up")
    assert second.returncode == 1
    assert all(url in second.stdout for url in urls.values())
    assert urls["mlflow_runs"].startswith(f"{urls['mlflow']}/#/experiments/1/runs?")


@pytest.mark.parametrize(
    ("server", "path"),
    [("prefect", "/api/flows/filter"), ("mlflow", "/ajax-api/2.0/mlflow/experiments/search")],
)
def test_only_a_servers_own_pages_can_call_it(server, path, site):
    base = site[2][server]

    def code(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return http.post(base + path, json={"max_results": 1}, headers=headers).status_code

    assert code() == code(origin=base, sec_fetch_site="same-origin") != 403
    for origin in ("https://example.com", "http://127.0.0.1", "null"):
        assert code(origin=origin) == 403
    assert code(sec_fetch_site="cross-site") == 403
    assert code(host="example.com", origin="http://example.com") == 403
    link = {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}
    assert http.get(base, headers=link, follow_redirects=True).status_code == 200


@pytest.mark.parametrize(
    ("server", "path"),
    [("prefect", "/"), ("prefect", "/api/admin/settings"), ("mlflow", "/"), ("mlflow", "/version")],
)
def test_both_servers_ask_for_the_password(server, path, site):
    url = site[2][server] + path
    for login in (None, (USER, "wrong")):
        assert http.get(url, auth=login).status_code == 401
    assert http.get(url, follow_redirects=True).status_code == 200


@pytest.mark.parametrize("path", ["events/in", "events/out", "logs/out"])
def test_prefects_websockets_need_the_password_and_its_own_origin(path, site):
    workspace, _, urls = site

    def sign_in(password, origin=urls["prefect"], subprotocols=("prefect",)):
        url = f"{urls['prefect'].replace('http', 'ws')}/api/{path}"
        with connect(url, origin=origin, subprotocols=subprotocols, proxy=None) as websocket:
            websocket.send(json.dumps({"type": "auth", "token": f"{USER}:{password}"}))
            return json.loads(websocket.recv(60))["type"]

    assert sign_in(workspace.secret) == "auth_success"
    with pytest.raises(ConnectionClosed):
        sign_in("wrong")
    with pytest.raises(InvalidStatus):
        sign_in("wrong", subprotocols=None)
    with pytest.raises(InvalidStatus, match="403"):
        sign_in(workspace.secret, origin="https://example.com")


def test_after_downtime_one_run_is_made_and_the_stale_log_is_reported(site):
    workspace, _, urls = site
    ended = {"state": {"type": {"any_": ["FAILED", "COMPLETED", "CRASHED"]}}}
    [missed] = eventually(lambda: prefect(urls, "flow_runs", flow_runs=ended), seconds=120)
    assert missed["state_name"] == "Completed"
    assert "stale" in missed["state"]["message"]
    assert any("stale" in problem for problem in status(workspace)["problems"])


def test_another_workspace_can_use_these_as_team_servers(site, tmp_path, monkeypatch):
    workspace, _, urls = site
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", f"{USER}:{workspace.secret}")
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", USER)
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", workspace.secret)
    other, _ = small_shop(tmp_path / "other")
    team = {"PREFECT_API_URL": f"{urls['prefect']}/api", "MLFLOW_TRACKING_URI": urls["mlflow"]}
    done = run(other, "train", "--models", "revisit", "--force", env=os.environ | team)
    assert done.returncode == 0, done.stderr
    assert {flow["name"] for flow in prefect(urls, "flows")} == {"okaeri", "okaeri-other"}
    assert MlflowClient(urls["mlflow"]).get_model_version_by_alias("okaeri-other", "champion")
    assert not (other.root / "mlflow").exists()
    assert not (other.root / "prefect").exists()


def test_the_secret_is_in_no_command_line_and_no_other_file(site):
    workspace, process, _ = site
    commands = [" ".join(one.cmdline()) for one in process.children(recursive=True)]
    assert [command for command in commands if workspace.secret in command] == []
    files = (file for file in workspace.root.rglob("*") if file.is_file())
    holding = [file.name for file in files if workspace.secret.encode() in file.read_bytes()]
    assert holding == ["secret"]


def test_a_champion_that_is_moved_in_mlflow_is_served(site):
    workspace, _, urls = site

    def move_to(number):
        alias = {"name": "okaeri", "alias": "champion", "version": number}
        url = f"{urls['mlflow']}/ajax-api/2.0/mlflow/registered-models/alias"
        http.post(url, json=alias).raise_for_status()

    versions = [one["version"] for one in status(workspace)["versions"]]
    for version in (versions[0], versions[-1]):
        move_to(str(versions.index(version) + 1))
        eventually(lambda v=version: http.get(f"{urls['api']}/health").json()["version"] == v, 60)
    assert not status(workspace)["held"]


def test_a_part_that_dies_is_started_again_while_the_service_goes_on(site):
    _, process, urls = site
    [mlflow] = (child for child in process.children() if "mlflow" in child.cmdline())
    mlflow.kill()
    assert http.get(f"{urls['api']}/health").status_code == 200
    assert_all_end([mlflow])
    assert http.get(f"{urls['mlflow']}/health").status_code == 200


def test_kill_leaves_nothing_and_the_next_up_stops_on_ctrl_c(site):
    workspace, process, _ = site
    children = process.children(recursive=True)
    process.kill()
    assert_all_end(children)
    assert status(workspace)["urls"] == {}

    with up(workspace) as (process, _):
        children = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()
    assert_all_end(children)


def test_the_manuals_unit_starts_with_no_shell_and_is_not_restarted_after_a_stop(site, tmp_path):
    """With what systemd gives a service: no terminal, `/` as its folder, and a bare environment."""
    unit = ConfigParser()
    unit.read_string(*examples("ini"))
    here = {
        "/opt/okaeri/.venv/bin/okaeri": f"{sysconfig.get_path('scripts')}/okaeri",
        "/srv/site": str(site[0].root),
    }
    command = [here.get(word, word) for word in shlex.split(unit["Service"]["ExecStart"])]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    bare = {"PATH": os.defpath, "HOME": str(tmp_path / "nonexistent")}
    with psutil.Popen(command, cwd="/", env=bare, text=True, **pipes) as service:
        try:
            read_until(service.stderr, "Ctrl-C stops everything")
            children = service.children(recursive=True)
        finally:
            service.terminate()
        assert service.wait(60) == 0
    assert_all_end(children)
    assert not (tmp_path / "nonexistent").exists()
