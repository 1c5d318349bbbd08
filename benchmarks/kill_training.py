"""Kills `okaeri train` at random moments, on a small simulated shop, and checks what is left.

python -m benchmarks.kill_training [KILLS [MODELS]]
"""

import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from okaeri.app.demo.site import set_up
from okaeri.files import UNFINISHED
from okaeri.serving.release_state import serving_version


def strays(root: Path) -> list[int]:
    """Processes that name the workspace, once they have had a moment to notice."""
    time.sleep(1)
    processes = psutil.process_iter(["cmdline"])
    return [one.pid for one in processes if str(root) in (one.info["cmdline"] or ())]


def main(kills: str = "20", models: str = "revisit") -> None:
    with TemporaryDirectory() as scratch:
        workspace, _ = set_up(Path(scratch, "shop"), date(2026, 3, 2), size=0.05)
        okaeri = [sys.executable, "-m", "okaeri.app", "-C", workspace.root]
        train = [*okaeri, "train", "--models", models, "--force"]

        def answers() -> bytes:
            ask = [*okaeri, "recommend", "--user", "u1"]
            return subprocess.run(ask, capture_output=True, check=True).stdout

        def whole_run() -> float:
            started = time.perf_counter()
            subprocess.run(train, capture_output=True, check=True)
            return time.perf_counter() - started

        whole_run()
        before, random_times, killed, harmed = answers(), random.Random(0), 0, 0
        shutil.rmtree(workspace.cache)
        length = whole_run()
        while killed < int(kills):
            # With a full cache, there would be little to interrupt.
            shutil.rmtree(workspace.cache, ignore_errors=True)
            delay = random_times.uniform(0, length)
            with subprocess.Popen(train, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
                with suppress(subprocess.TimeoutExpired):
                    run.wait(delay)
                run.kill()
                last_words = (run.communicate()[1].decode().splitlines() or ["starting"])[-1]
            if run.returncode == 0:
                length = delay
                continue
            killed += 1
            left, same = strays(workspace.root), answers() == before
            whole_run()
            drafts = list((workspace.root / "versions").glob(f"{UNFINISHED}*"))
            sound = run.returncode == -9 and same and not left and not drafts
            harmed += not sound
            print(f"{delay:5.1f} s  {'ok' if sound else 'HARMED'}  {last_words[:60]}", flush=True)
        print(f"{harmed} of {killed} kills did harm; now serving {serving_version(workspace)}")
        sys.exit(harmed)


if __name__ == "__main__":
    main(*sys.argv[1:])
