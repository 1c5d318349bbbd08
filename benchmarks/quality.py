"""Runs every case through the commands and through the peers, and scores all on the hidden days.

python -m benchmarks.quality LOGS [--judge SCRIPT] [--peers PYTHON] [--seeds 3] [--cases a,b]
"""

import argparse
import json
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

PEERS = {"window": ("rfscorer", "rfscorer mcc", "ALS", "BM25"), "next": ("ALS", "BM25", "SASRec")}
UNSEEDED = ("rfscorer", "rfscorer mcc", "BM25")


def our_answers(case: Case, seed: int, recipe: str) -> Iterator[tuple[str, Path]]:
    site = case.folder / f"site-{recipe}-{seed}"
    flags = [word for kind, file in case.files.items() for word in (f"--{kind}", file)]
    flags += ["--horizon-days", case.horizon] if case.goal == "window" else []
    flags += ["--set", f"seed={seed}", "--set", f"neural.recipe={recipe}"]
    okaeri(site, "init", *flags, "--goal", case.goal, "--timezone", "UTC")
    trained = okaeri(
        site, "train", "--json", *(["--models", "neural"] if recipe == "paper" else [])
    )
    for scored in json.loads(trained)["metrics"]:
        model, variant = scored["model"], scored["variant"]
        if recipe == "default" or model == "neural":
            out = site / f"{model}-{variant}.parquet"
            asked = ["--requests", case.folder / "requests.jsonl", "--model", model]
            okaeri(site, "recommend", *asked, "--variant", variant, "--out", out)
            name = model if variant == "default" else f"{model}:{variant}"
            yield name if recipe == "default" else f"{name}, paper's recipe", out


def peer_answers(case: Case, seed: int, python: Path) -> Iterator[tuple[str, Path]]:
    for peer in PEERS[case.goal]:
        if seed == 0 or peer not in UNSEEDED:
            out = case.folder / f"{peer}-{seed}.parquet"
            script = Path(__file__).parent / "peers" / "answer.py"
            command = [python, script, peer, case.folder, case.horizon, seed, out]
            run(*command)
            yield peer, out


def estimate(case: Case, values: Floats, chosen: Flags, sign: str = "") -> str:
    users = np.unique(case.future.user[chosen], return_inverse=True)[1]
    found = interval(values[chosen], users, case.goal)
    form = f"{sign},.0f" if case.goal == "window" else f"{sign}.4f"
    return f"{found.value:{form}} ({found.low:{form}} to {found.high:{form}})"


def report(case: Case, runs: dict[str, list[Floats]]) -> None:
    """Means over the seeds, with 95% intervals over users."""
    means = {name: np.mean(seeds, axis=0) for name, seeds in runs.items()}
    history = case.future.history
    slices = {"hits in the top 5": history >= 0}
    if case.goal == "next":
        slices = {"MRR@20": history >= 0, "warm MRR@20": history > 0}
    columns = [*slices, "by seed", *(["cold recall@1"] if case.goal == "next" else [])]
    print(f"\n### {case.name}, {len(history):,} requests\n")
    print("| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for name, values in means.items():
        cells = [estimate(case, values, chosen) for chosen in slices.values()]
        cells.append(
            ", ".join(estimate(case, seed, history >= 0).split()[0] for seed in runs[name])
        )
        if case.goal == "next":
            cells.append(
                f"{np.mean([(seed[history == 0] == 1).mean() for seed in runs[name]]):.3f}"
            )
        print(f"| {name} | " + " | ".join(cells) + " |")
    default, *others = means
    rivals = [
        next(name for name in others if name.startswith(model)) for model in ("revisit", "neural")
    ]
    if peers := [name for name in others if name in PEERS[case.goal]]:
        rivals.append(max(peers, key=lambda name: means[name].sum()))
    for rival in rivals:
        leads = [estimate(case, means[default] - means[rival], c, "+") for c in slices.values()]
        print(f"| {default} − {rival} | " + " | ".join(leads) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "logs", type=Path, help="a folder with cases.toml, and a folder for each log"
    )
    parser.add_argument("--judge", type=Path, help="a script whose scores must agree with ours")
    parser.add_argument("--peers", type=Path, help="the Python of the peers' environment")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cases", help="only these, by name")
    parser.add_argument("--keep", type=Path, help="leave the workspaces in this new folder")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for case in read_cases(options.logs, options.keep or Path(scratch), options.judge):
            if options.cases and case.name not in options.cases.split(","):
                continue
            case.prepare()
            runs = defaultdict(list)
            for seed in range(options.seeds):
                print(f"{case.name}, seed {seed}", file=sys.stderr)
                answers = list(our_answers(case, seed, "default"))
                answers += (
                    our_answers(case, seed, "paper") if case.goal == "next" and not seed else []
                )
                answers += peer_answers(case, seed, options.peers) if options.peers else []
                for name, file in answers:
                    runs[name].append(case.outcome(file).primary_metric(case.goal))
            report(case, runs)


if __name__ == "__main__":
    main()
