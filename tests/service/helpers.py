"""What the tests of serving share."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import psutil

from okaeri.models.core.request import Request
from okaeri.models.storage.version import read_manifest, write_version
from okaeri.serving.release_state import editing_release_state
from okaeri.serving.service import RecommendationService
from okaeri.workspace import Workspace


def copy_of(workspace, folder):
    shutil.copytree(workspace.root, folder, ignore=shutil.ignore_patterns("cache"))
    return Workspace.open(folder)


def add_version(workspace, name, without=None):
    """The same models under another name, perhaps less one variant."""
    first = workspace.versions / "v1"
    manifest = read_manifest(first)
    parts = {part.name: part for part in first.iterdir() if part.is_dir()}
    model_variants = [
        model_variant for model_variant in manifest.model_variants if model_variant != without
    ]
    write_version(
        workspace.versions / name, parts, manifest.as_of, model_variants, manifest.default
    )
    return workspace.versions / name


def point_at(workspace, name):
    with editing_release_state(workspace) as release_state:
        release_state.serving = name


def ask(client, user="visitor", **fields):
    response = client.post("/v1/recommend", json={"user_id": user, **fields})
    assert response.status_code == 200, response.text
    return [item["item_id"] for item in response.json()["items"]]


def tell(client, events=(), searches=(), user="visitor"):
    kinds = {"events": events, "searches": searches}
    body = {kind: [{"user_id": user} | one for one in sent] for kind, sent in kinds.items()}
    assert client.post("/v1/events", json=body).json() == {k: len(v) for k, v in kinds.items()}


def known(shop, **fields):
    """A request of "visitor", with all that they have posted."""
    service = RecommendationService(shop)
    return service.complete(service.current(), [Request(**{"user_id": "visitor"} | fields)])[0][0]


def write_settled(file, text):
    """As if a while ago, so that nothing waits for the writer to finish."""
    file.write_text(text, "utf-8")
    os.utime(file, (time.time() - 5,) * 2)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.05)
    return result


def okaeri(workspace, *arguments):
    return [sys.executable, "-m", "okaeri.app", "-C", str(workspace.root), *map(str, arguments)]


@contextmanager
def serving(workspace, *options):
    """The process of a real `okaeri serve`, and its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def listening():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False)

    process = psutil.Popen(
        okaeri(workspace, "serve", "--port", port, *options), stderr=subprocess.PIPE
    )
    try:
        eventually(listening)
        yield process, url
    finally:
        if process.poll() is None:
            process.terminate()
        process.communicate(timeout=60)
