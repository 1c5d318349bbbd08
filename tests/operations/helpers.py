"""A small simulated shop, and ways to run the commands on it."""

import json
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import psutil

from okaeri.app.demo import simulate
from okaeri.serving.recommender import Recommender
from okaeri.workspace import Workspace
from tests.service.helpers import eventually, okaeri

AS_OF = date(2026, 3, 2)
DAY = timedelta(days=1)
SETTINGS = """\
goal = "window"
horizon_days = 3
events.path = "logs/events"
searches.path = "logs/searches"
items.path = "logs/items.csv"
"""


def small_shop(folder, until=AS_OF):
    """A workspace that holds its own logs, and the shop that can add days to them."""
    shop = simulate(folder / "logs", until, size=0.05, days=24)
    (folder / "okaeri.toml").write_text(SETTINGS, "utf-8")
    return Workspace.open(folder), shop


def copy_to(workspace, folder, **operations):
    shutil.copytree(workspace.root, folder)
    return configured(folder, **operations)


def configured(folder, timezone="UTC", **operations):
    lines = (f"operations.{name} = {json.dumps(value)}\n" for name, value in operations.items())
    (folder / "okaeri.toml").write_text(
        f'timezone = "{timezone}"\n{SETTINGS}{"".join(lines)}', "utf-8"
    )
    return Workspace.open(folder)


def run(workspace, *arguments, **options):
    command = okaeri(workspace, *arguments)
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def hear_ctrl_c():
    """For a child process: a test run in the background inherits SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def noon_zone():
    """A time zone in which midnight is about twelve hours away."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+}"


def start(workspace, *arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen(okaeri(workspace, *arguments), **pipes, preexec_fn=hear_ctrl_c, **options)


def status(workspace):
    return json.loads(run(workspace, "status", "--json").stdout)


def answers(workspace):
    """What the serving version says to a few users."""
    users = pd.DataFrame({"user_id": ["u1", "u60", "u186", "a stranger"]})
    return Recommender(workspace.root).recommend(users).to_dict("records")


def read_until(stream, text):
    lines = []
    for line in stream:
        lines.append(line)
        if text in line:
            return
    raise AssertionError(f"{text!r} never came:\n{''.join(lines)}")


def assert_all_end(processes):
    def gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert processes
    eventually(lambda: all(map(gone, processes)), seconds=20)


def in_prefect(workspace, query):
    with closing(sqlite3.connect(workspace.root / "prefect" / "prefect.db")) as database:
        return database.execute(query).fetchall()


@contextmanager
def up(workspace, **options):
    """The process of a real `okaeri up`, and its addresses."""
    process = start(workspace, "up", **options)
    try:
        read_until(process.stderr, "Ctrl-C stops everything")
        yield process, status(workspace)["urls"]
    finally:
        if process.poll() is None:
            process.terminate()
        process.communicate(timeout=60)
