"""How soon `okaeri up` is ready, and what it holds when idle.

python -m benchmarks.up_start WORKSPACE
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

IDLE_SECONDS = 20


def measure(workspace: Path) -> str:
    command = [sys.executable, "-m", "okaeri.app", "-C", workspace, "up"]
    started = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as up:
        try:
            if not up.stdout.readline():
                sys.exit("`okaeri up` did not start.")
            ready = time.perf_counter() - started
            processes = [up, *up.children(recursive=True)]
            busy = -sum(sum(process.cpu_times()[:2]) for process in processes)
            time.sleep(IDLE_SECONDS)
            busy += sum(sum(process.cpu_times()[:2]) for process in processes)
            memory = sum(process.memory_info().rss for process in processes)
        finally:
            up.terminate()
    return (
        f"ready in {ready:.1f} s; idle at {memory / 1e9:.2f} GB resident in {len(processes)} "
        f"processes, and {busy / IDLE_SECONDS:.0%} of a core"
    )


def main(workspace: str) -> None:
    with TemporaryDirectory() as scratch:
        servers = shutil.ignore_patterns("prefect", "mlflow", "run")
        copy = shutil.copytree(workspace, Path(scratch, "site"), ignore=servers)
        print("first start, creating both databases:", measure(copy))
        print("later start:", measure(copy))


if __name__ == "__main__":
    main(*sys.argv[1:])
