"""Times Okaeri beside its peers, in turns. Run it on an idle machine.

python -m benchmarks.speed LOGS --peers PYTHON [--only start,large] [--repeats 3]
"""

import argparse
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.cases import Case, read_cases
from benchmarks.commands import new_site, okaeri, run, timed
from benchmarks.logs import write_log
from benchmarks.services import OKAERI
from okaeri import Recommender

PEERS = Path(__file__).parent / "peers"
STEPS = (sys.executable, "-m", "benchmarks.steps")
SMALL, LARGE = 300_000, 10_000_000


def row(work: str, ours: list[float], beside: str, theirs: list[float]) -> None:
    """Medians, with the least and the most. A ratio is of two runs that followed one another."""

    def with_range(values: list[float], form: str, unit: str) -> str:
        extremes = f" ({min(values):{form}}–{max(values):{form}})" if values[1:] else ""
        return f"{median(values):{form}}{unit}{extremes}"

    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    cells = [work, with_range(ours, ".3g", " s"), beside, with_range(theirs, ".3g", " s")]
    print("|", " | ".join([*cells, with_range(ratios, ".2g", "×")]), "|", flush=True)


@dataclass
class Bench:
    scratch: Path
    cases: dict[str, Case]
    python: Path
    repeats: int

    def site(self, name: str, events: Path, *settings: str) -> Path:
        return new_site(self.scratch / name, f"events.path = '{events}'", *settings)

    def log(self, rows: int) -> Path:
        if not (folder := self.scratch / f"log-{rows}").exists():
            write_log(folder, rows, seed=1)
        return folder / "events"

    def small_site(self) -> Path:
        if not (site := self.scratch / "small").exists():
            okaeri(self.site("small", self.log(SMALL)), "train", "--models", "revisit")
        return site

    def start(self) -> None:
        bare = [timed(sys.executable, "-c", "import duckdb, pydantic").seconds for _ in range(10)]
        for command in ("--help", "status"):
            ours = [timed(*OKAERI, "-C", self.small_site(), command).seconds for _ in bare]
            row(f"`okaeri {command}`", ours, "`import duckdb, pydantic`", bare)

    def large(self) -> None:
        log, commands, theirs = self.log(LARGE), [], []
        for _ in range(self.repeats):
            theirs.append(timed(self.python, PEERS / "timed.py", "rfscorer", log))
            site = self.site("large", log)
            train = timed(*OKAERI, "-C", site, "train", "--models", "revisit")
            export = timed(*OKAERI, "-C", site, "recommend", "--all", "--out", site / "all.parquet")
            commands.append((train.seconds + export.seconds, max(train[1], export[1])))
        peer = f"rfscorer; {theirs[-1].gigabytes:.1f} GB", [cost.seconds for cost in theirs]
        seconds, gigabytes = zip(*commands, strict=True)
        work = f"`train --models revisit`, `recommend --all`; 10 M events; {max(gigabytes):.1f} GB"
        row(work, list(seconds), *peer)
        large, small = (
            [timed(*OKAERI, "-C", where, "recommend", "--user", "user-7").seconds for _ in range(5)]
            for where in (site, self.small_site())
        )
        row("`recommend --user`; 10 M events", large, "the same at 300,000", small)

    def lists(self) -> None:
        events = self.cases["shop-window"].log / "events.parquet"
        site = self.site("lists", events, 'goal = "window"', "horizon_days = 1")
        okaeri(site, "train")
        recommender = Recommender(site)
        als = run("env", "OPENBLAS_NUM_THREADS=1", self.python, PEERS / "timed.py", "als", events)
        for model in ("revisit", "blend"):
            ours = []
            for _ in als.split():
                started = time.perf_counter()
                recommender.recommend_all(10, model)
                ours.append(time.perf_counter() - started)
            row(f"Top 10 for all of `shop`: `{model}`", ours, "ALS", list(map(float, als.split())))

    def network(self) -> None:
        case = self.cases["store-next"]
        case.prepare()
        fits, commands, theirs = [], [], []
        for seed in range(self.repeats):
            settings = "network", case.files["events"], f"seed = {seed}"
            fits.append(float(run(*STEPS, self.site(*settings))))
            peer = [PEERS / "answer.py", "SASRec", case.folder, 7, seed, case.folder / "peer"]
            theirs.append(float(run(self.python, *peer).split()[-1]))
            train = timed(*OKAERI, "-C", self.site(*settings), "train", "--models", "neural")
            commands.append(train.seconds)
        row("Read `store-next` and train `neural`; from Python", fits, "SASRec's `fit`", theirs)
        row("`train --models neural` on `store-next`", commands, "SASRec's `fit`", theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--only", default="start,large,lists,network")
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
