"""Runs commands quietly, and stops the benchmark with their own words if they fail."""

import subprocess
from pathlib import Path

from benchmarks.services import OKAERI


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def okaeri(site: Path, *arguments: object) -> str:
    return run(*OKAERI, "-C", site, *arguments)
