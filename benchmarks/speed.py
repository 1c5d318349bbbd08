"""Times Okaeri beside its peers, and large logs beside small ones. Run it on an idle machine.

python -m benchmarks.speed LOGS --peers PYTHON [--only start,large] [--repeats 3]
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.cases import Case, read_cases
from benchmarks.commands import okaeri, run
from benchmarks.logs import write_log
from benchmarks.services import OKAERI
from okaeri.models.recommender import Recommender

PEERS = Path(__file__).parent / "peers"
SMALL, LARGE = 300_000, 10_000_000


def timed(*command: object) -> tuple[float, float]:
    """Seconds, and the peak memory in GB of the command's largest process."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(list(map(str, command)), **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{child.args} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1e6


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def row(work: str, ours: list[float], beside: str, theirs: list[float]) -> None:
    def spread(times: list[float]) -> str:
        return f"{median(times):.3g} s" + (
            f" ({min(times):.3g}–{max(times):.3g})" if times[1:] else ""
        )

    ratio = median(theirs) / median(ours)
    print(f"| {work} | {spread(ours)} | {beside} | {spread(theirs)} | {ratio:.2g}× |", flush=True)


@dataclass
class Bench:
    scratch: Path
    cases: dict[str, Case]
    python: Path
    repeats: int

    def site(self, name: str, *flags: object) -> Path:
        """A new workspace, which has read nothing yet."""
        site = self.scratch / name
        shutil.rmtree(site, ignore_errors=True)
        okaeri(site, "init", *flags, "--timezone", "UTC")
        shutil.rmtree(site / "cache")
        return site

    def log(self, rows: int) -> Path:
        if not (folder := self.scratch / f"log-{rows}").exists():
            write_log(folder, rows)
        return folder / "events"

    def small_site(self) -> Path:
        if not (site := self.scratch / "small").exists():
            okaeri(self.site("small", "--events", self.log(SMALL)), "train", "--models", "revisit")
        return site

    def start(self) -> None:
        bare = [timed(sys.executable, "-c", "import duckdb, pydantic")[0] for _ in range(10)]
        for command in ("--help", "status"):
            ours = [timed(*OKAERI, "-C", self.small_site(), command)[0] for _ in range(10)]
            row(f"`okaeri {command}`", ours, "`import duckdb, pydantic`", bare)

    def large(self) -> None:
        ours, theirs = [], []
        for _ in range(self.repeats):
            site = self.site("large", "--events", self.log(LARGE))
            train = timed(*OKAERI, "-C", site, "train", "--models", "revisit")
            export = timed(*OKAERI, "-C", site, "recommend", "--all", "--out", site / "all.parquet")
            ours.append(train[0] + export[0])
            peer = timed(self.python, PEERS / "timed.py", "rfscorer", self.log(LARGE))
            theirs.append(peer[0])
        work = f"`train --models revisit`, `recommend --all`; 10 M events; {train[1]:.1f} GB"
        row(work, ours, f"rfscorer; {peer[1]:.1f} GB", theirs)
        large, small = (
            [timed(*OKAERI, "-C", where, "recommend", "--user", "user-7")[0] for _ in range(5)]
            for where in (site, self.small_site())
        )
        row("`recommend --user`; 10 M events", large, "the same at 300,000", small)

    def daily(self) -> None:
        site = self.site("daily", "--events", self.log(SMALL))
        first, second = (
            timed(*OKAERI, "-C", site, "train", "--force", "--as-of", day)[0]
            for day in ("2024-02-29", "2024-03-01")
        )
        row("The next day's `train`; 300,000 events", [second], "the first", [first])

    def lists(self) -> None:
        events = self.cases["shop-window"].log / "events.parquet"
        site = self.site("lists", "--events", events, "--goal", "window", "--horizon-days", 1)
        okaeri(site, "train")
        recommender = Recommender.load(next((site / "versions").glob("*/manifest.json")).parent)
        als = run("env", "OPENBLAS_NUM_THREADS=1", self.python, PEERS / "timed.py", "als", events)
        for model in ("revisit", "blend"):
            ours = [
                seconds(lambda m=model: [a.table() for a in recommender.recommend_all(10, m)])
                for _ in range(3)
            ]
            row(f"Top 10 for all of `shop`: `{model}`", ours, "ALS", list(map(float, als.split())))

    def network(self) -> None:
        case = self.cases["store-next"]
        case.prepare()
        ours, theirs = [], []
        for seed in range(self.repeats):
            site = self.site("network", "--events", case.files["events"], "--set", f"seed={seed}")
            ours.append(timed(*OKAERI, "-C", site, "train", "--models", "neural")[0])
            peer = [PEERS / "answer.py", "SASRec", case.folder, 7, seed, site / "peer.parquet"]
            theirs.append(float(run(self.python, *peer).split()[-1]))
        row("`train --models neural` on `store-next`, all told", ours, "SASRec's `fit`", theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--only", default="start,large,daily,lists,network")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Work | Time | Beside | Its time | Our speed over its |\n|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        cases = {case.name: case for case in read_cases(options.logs, Path(scratch), None)}
        bench = Bench(Path(scratch), cases, options.peers, options.repeats)
        for name in options.only.split(","):
            getattr(bench, name)()


if __name__ == "__main__":
    main()
