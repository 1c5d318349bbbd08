"""Runs every case through the commands and through the peers, and scores all on the hidden days.

python -m benchmarks.quality LOGS [--judge SCRIPT] [--peers PYTHON] [--seeds 3] [--cases a,b]
"""

import argparse
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cases import Case, read_cases
from benchmarks.commands import okaeri, run
from okaeri.models.core.ragged import Flags, Floats
from okaeri.tasks.evaluation.metrics import interval

PEERS = {
    "window": ("rfscorer", "rfscorer mcc", "ALS", "BM25", "EASE", "TIFU-KNN"),
    "next": ("ALS", "BM25", "EASE", "SASRec"),
    "discover": ("ALS", "BM25", "EASE", "TIFU-KNN"),
    "basket": ("ALS", "BM25", "EASE"),
}
SEEDED = ("ALS", "SASRec")
OURS = ("blend", "revisit", "neural", "frequent", "popular")


def trained_site(case: Case, seed: int) -> Path:
    """A workspace that has learned from the case's past. Cases of one log and goal share it."""
    site = case.folder.with_name(f"site-{case.log.name}-{case.goal}-{seed}")
    if not site.exists():
        flags = [word for kind, file in case.files.items() for word in (f"--{kind}", file)]
        flags += ["--horizon-days", case.horizon] if case.goal == "window" else []
        okaeri(
            site, "init", *flags, "--goal", case.goal, "--timezone", "UTC", "--set", f"seed={seed}"
        )
        okaeri(site, "train")
        shutil.rmtree(site / "cache")
    return site


def our_answers(case: Case, seed: int) -> Iterator[tuple[str, Path]]:
    site = trained_site(case, seed)
    for model in OURS if case.task == case.goal else ("blend", "popular"):
        if seed == 0 or model in ("blend", "neural"):
            out = case.folder / f"{model}-{seed}.parquet"
            okaeri(
                site,
                "recommend",
                "--requests",
                case.folder / "requests.jsonl",
                "--model",
                model,
                "--out",
                out,
            )
            yield model, out


def peer_answers(
    case: Case, seed: int, python: Path, only: list[str] | None
) -> Iterator[tuple[str, Path]]:
    for peer in PEERS[case.task]:
        if (seed == 0 or peer in SEEDED) and peer in (only or [peer]):
            out = case.folder / f"{peer}-{seed}.parquet"
            run(
                python,
                Path(__file__).parent / "peers" / "answer.py",
                peer,
                case.folder,
                case.horizon,
                seed,
                out,
            )
            yield peer, out


def estimate(case: Case, values: Floats, chosen: Flags, sign: str = "") -> str:
    found = interval(values, case.future, chosen)
    form = f"{sign}.4f" if case.task == "next" else f"{sign},.0f"
    return f"{found.value:{form}} ({found.low:{form}} to {found.high:{form}})"


def report(case: Case, runs: dict[str, list[Floats]]) -> None:
    """Print the means over the seeds, with 95% intervals over users."""
    means = {name: np.mean(seeds, axis=0) for name, seeds in runs.items()}
    everyone = case.future.history >= 0
    slices = {"hits in the top 5": everyone}
    if case.task == "next":
        slices = {"MRR@20": everyone, "with a history": case.future.history > 0}
    print(f"\n### {case.name}, {len(everyone):,} requests\n")
    print("| | " + " | ".join(slices) + " | by seed |\n" + "|---" * (len(slices) + 2) + "|")
    for name, values in means.items():
        cells = [estimate(case, values, chosen) for chosen in slices.values()]
        by_seed = ", ".join(estimate(case, seed, everyone).split()[0] for seed in runs[name])
        print(f"| {name} | " + " | ".join([*cells, by_seed]) + " |")
    rival = max((name for name in means if name != "blend"), key=lambda name: means[name].sum())
    leads = [estimate(case, means["blend"] - means[rival], of, "+") for of in slices.values()]
    print(f"| blend − {rival} | " + " | ".join(leads) + " | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a folder with a folder for each log")
    parser.add_argument("--judge", type=Path, help="a script whose scores must agree with ours")
    parser.add_argument("--peers", type=Path, help="the Python of the peers' environment")
    parser.add_argument(
        "--only-peers", type=lambda names: names.split(","), help="these peers alone"
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cases", help="only these, by name")
    parser.add_argument("--keep", type=Path, help="leave the workspaces in this folder")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for case in read_cases(options.logs, options.keep or Path(scratch), options.judge):
            if options.cases and case.name not in options.cases.split(","):
                continue
            case.prepare()
            runs = defaultdict(list)
            for seed in range(options.seeds):
                print(f"{case.name}, seed {seed}", file=sys.stderr)
                answers = list(our_answers(case, seed))
                if options.peers:
                    answers += peer_answers(case, seed, options.peers, options.only_peers)
                for name, file in answers:
                    runs[name].append(case.outcome(file).primary_metric())
            report(case, runs)


if __name__ == "__main__":
    main()
