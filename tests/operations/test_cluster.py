"""A real Dask scheduler with two worker processes, beside one machine."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pandas as pd
import psutil
import pytest
from distributed import Client

from okaeri.errors import OkaeriError
from okaeri.models.storage.version import stamps, write_version
from okaeri.serving.recommender import Recommender
from okaeri.serving.release_state import editing_release_state
from okaeri.tasks.features import build as features
from okaeri.tasks.runtime import cluster
from okaeri.tasks.runtime.parallel import parallel_map
from tests.models.helpers import planted_shop
from tests.service.helpers import eventually
from tests.sites import site, train

EVENTS, SEARCHES = planted_shop()
SETTINGS = {"search_timing": "live", "neural": {"max_epochs": 1}}
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
DIE_HALFWAY = """
import okaeri.tasks.features.partitions, signal
okaeri.tasks.features.partitions.as_records = lambda *_, **__: signal.raise_signal(signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(role, *options):
            command = [sys.executable, "-Pm", "dask", role, "--scheduler-file", file, *LOOPBACK]
            process = subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL, cwd=folder)
            stack.enter_context(process)
            stack.callback(process.kill)

        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder)
        eventually(lambda: file.exists() and file.read_text().endswith("}"), seconds=60)
        address = json.loads(file.read_text())["address"]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield client


def on(address, folder):
    settings = SETTINGS | {"operations": {"dask_scheduler": address}}
    return site(folder, EVENTS, settings, searches=SEARCHES)


def published(workspace):
    """The files of a new version, and everyone's lists from it."""
    models, _ = train(workspace)
    write_version(
        workspace.versions / "v1",
        models.artifacts,
        models.as_of,
        models.model_variants,
        models.default,
    )
    with editing_release_state(workspace) as release_state:
        release_state.serving = "v1"
    return stamps(models.artifacts), Recommender(workspace).recommend_all(5)


def test_a_cluster_that_loses_a_worker_makes_the_same_version_and_lists_as_one_machine(
    client, tmp_path, monkeypatch
):
    files, lists = published(site(tmp_path / "alone", EVENTS, SETTINGS, searches=SEARCHES))

    monkeypatch.setattr(features, "PARTITION_EVENTS", (500, 500))
    doomed, survivor = client.nthreads()
    client.run(exec, DIE_HALFWAY, {}, workers=[doomed])
    workspace = on(client.scheduler.address, tmp_path / "spread")
    spread_files, spread_lists = published(workspace)

    assert list(client.nthreads()) == [survivor]
    assert len(list(workspace.cache.glob("steps/features-*/views-*"))) > 8
    assert spread_files == files
    pd.testing.assert_frame_equal(spread_lists, lists)
    worker = psutil.Process(client.run(os.getpid)[survivor])
    eventually(lambda: str(workspace.root) not in str(worker.memory_maps()), seconds=10)


def test_a_worker_that_cannot_see_the_workspace_is_refused(client, tmp_path):
    elsewhere = replace(on(client.scheduler.address, tmp_path), root=tmp_path / "not shared")
    with pytest.raises(OkaeriError, match=r"needs .* the workspace at .*not shared"):
        list(parallel_map(elsewhere, abs, [1]))


def test_a_scheduler_that_is_down_gets_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        workspace = on(f"tcp://127.0.0.1:{silent.getsockname()[1]}", tmp_path)
        with pytest.raises(OkaeriError, match="No Dask scheduler with a worker answers"):
            list(parallel_map(workspace, abs, [1]))
