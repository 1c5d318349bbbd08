"""Runs and times commands quietly, and stops the benchmark with their own words if they fail."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from benchmarks.services import OKAERI


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of the command's largest process, with the files that it mapped."""


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def timed(*command: object) -> Cost:
    with TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            errors.seek(0)
            raise SystemExit(errors.read() or f"{child.args} was killed")
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)


def okaeri(site: Path, *arguments: object) -> str:
    return run(*OKAERI, "-C", site, *arguments)


def new_site(site: Path, *settings: str) -> Path:
    """A workspace with these lines for its settings, which has read nothing yet."""
    shutil.rmtree(site, ignore_errors=True)
    site.mkdir()
    (site / "okaeri.toml").write_text("\n".join(settings), "utf-8")
    return site
