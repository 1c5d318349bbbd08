"""Failures of a team's servers, which are stood in for on loopback."""

import json
import socket
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import mlflow
import pytest

from okaeri.app.launcher.prefect_server import prefect_for_command
from okaeri.errors import OkaeriError, UnreachableError
from okaeri.flows.train import TrainParameters, run_training
from okaeri.tasks.tracking import connect
from tests.operations.helpers import run

PASSWORD = "hunter2"
RUN = {"run_id": "a" * 32, "experiment_id": "1", "lifecycle_stage": "active", "status": "RUNNING"}


@contextmanager
def server(status_of):
    """Answers as an MLflow server that has one experiment and one run, and yields its host."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            info = RUN | {"artifact_uri": "mlflow-artifacts:/1/a/artifacts"}
            experiment = {"experiment_id": "1", "lifecycle_stage": "active"}
            body = json.dumps({"experiment": experiment, "run": {"info": info}}).encode()
            self.send_response(status_of(self.command))
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        Thread(target=listening.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{listening.server_port}"
        listening.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def assert_not_stored(workspace):
    files = [file for file in workspace.root.rglob("*") if file.is_file()]
    assert [file for file in files if PASSWORD.encode() in file.read_bytes()] == []


def test_a_refused_upload_is_one_line_without_the_password(workspace, monkeypatch, capfd):
    with server(lambda method: 413 if method == "PUT" else 200) as host:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://alice:{PASSWORD}@{host}")
        with pytest.raises(
            OkaeriError, match=f"^MLflow at http://{host} failed: 413 .*$"
        ) as caught:
            run_training(workspace, TrainParameters(models=("revisit",), force=True))
    assert PASSWORD not in str(caught.value) + "".join(capfd.readouterr())
    assert_not_stored(workspace)


@pytest.mark.services
def test_the_password_reaches_neither_the_terminal_nor_prefect(workspace, monkeypatch):
    with server(lambda method: 413 if method == "PUT" else 200) as host:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://alice:{PASSWORD}@{host}")
        done = run(workspace, "train", "--force")
    assert (done.returncode, "failed: 413" in done.stderr) == (1, True)
    assert PASSWORD not in done.stdout + done.stderr
    assert_not_stored(workspace)


def test_a_server_that_does_not_answer_may_be_tried_again(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://alice:{PASSWORD}@{host}")
        with pytest.raises(UnreachableError, match=f"^MLflow at http://{host} does not answer"):
            connect(workspace)


def test_artifacts_on_s3_without_its_library_are_one_line(workspace, tmp_path, monkeypatch):
    for library in ("boto3", "botocore"):
        monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", team := f"sqlite:///{workspace.root}/mlflow/mlflow.db"
    )
    mlflow.MlflowClient(team).create_experiment("okaeri-shop", "s3://bucket/runs")
    with pytest.raises(OkaeriError, match=r"needs a package that is not installed.*boto3\.$"):
        run_training(workspace, TrainParameters(models=("revisit",), force=True))


def test_a_refused_prefect_login_names_the_variables_to_check(workspace, monkeypatch):
    with server(lambda _: 401) as host:
        monkeypatch.setenv("PREFECT_API_URL", f"http://{host}/api")
        with (
            prefect_for_command(workspace) as reach,
            pytest.raises(OkaeriError, match=r"refused the credentials.*PREFECT_API_AUTH_STRING"),
        ):
            reach(lambda: None)
