"""Requests a second of `for-you`, beside an earlier release, and of each other kind under rules.

python -m benchmarks.http_placements LOGS [--beside OKAERI] [--cases games-next,grocery-window]

Needs wrk.
"""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.cases import Case, read_cases
from benchmarks.commands import run
from benchmarks.services import OKAERI, listening, wrk
from okaeri.models.registry import FOR_YOU, PLACEMENTS
from okaeri.serving.service import RecommendationService
from okaeri.workspace import Workspace

ROUNDS, SECONDS = 3, 3
RULES = """
[ruled-{kind}]
kind = "{kind}"
unless = {{ item_id = {0} }}
max_per = {{ {attribute} = 3 }}
exclude_bought_days = 7
pin = [{{ item_id = {1}, position = 2 }}]
boost = [{{ where = {{ item_id = {2} }}, by = 1.5 }}]
"""


def trained(command: list[str], case: Case, site: Path) -> list[str]:
    """Train a release on the case's past, and return the command that serves it."""
    files = [word for kind, file in case.files.items() for word in (f"--{kind}", file)]
    run(*command, "-C", site, "init", *files, "--goal", case.goal, "--timezone", "UTC")
    run(*command, "-C", site, "train")
    return [*command, "-C", str(site), "serve"]


def under_rules(site: Path, requests: list[dict[str, object]]) -> dict[str, list[str]]:
    """Give every other kind of list one rule of each sort, and return the requests for each."""
    catalogue = RecommendationService(Workspace.open(site)).current().models.catalogue
    ids = catalogue.ids.take(catalogue.by_popularity[:200]).to_pylist()
    kinds = [kind for kind in PLACEMENTS if kind != FOR_YOU]
    named = [json.dumps(item_id) for item_id in ids[:3]]
    rules = (RULES.format(*named, kind=kind, attribute=catalogue.attributes[-1]) for kind in kinds)
    (site / "placements.toml").write_text("".join(rules), "utf-8")

    def body(kind: str, n: int) -> str:
        cart = [ids[n % len(ids)], ids[7 * n % len(ids)]]
        context = {"similar": {"item_id": cart[0]}, "bought-together": {"cart": cart}}
        return json.dumps(requests[n] | {"placement": f"ruled-{kind}"} | context.get(kind, {}))

    return {f"`{kind}`": [body(kind, n) for n in range(len(requests))] for kind in kinds}


def measure(case: Case, beside: Path | None) -> None:
    case.prepare()
    bodies = (case.folder / "requests.jsonl").read_text("utf-8").splitlines()
    ours = trained(OKAERI, case, site := case.folder / "ours")
    ruled = under_rules(site, list(map(json.loads, bodies)))
    with ExitStack() as servers:
        url, _ = servers.enter_context(listening(ours))
        loads = {f"`{FOR_YOU}`": (url, bodies)}
        if beside:
            theirs = trained([str(beside)], case, case.folder / "theirs")
            loads["the earlier release"] = servers.enter_context(listening(theirs))[0], bodies
        loads |= {name: (url, some) for name, some in ruled.items()}
        rates: dict[str, list[float]] = {name: [] for name in loads}
        for seconds in (1, *[SECONDS] * ROUNDS):
            for name, (address, sent) in loads.items():
                if (figures := wrk(f"{address}/v1/recommend", sent, seconds))["failed"]:
                    raise SystemExit(f"{case.name}: some requests for {name} failed.")
                rates[name].append(figures["rate"])
    for name, (_, *rounds) in rates.items():
        ratio = median(rounds) / median(rates[f"`{FOR_YOU}`"][1:])
        print(f"| `{case.name}` | {name} | {median(rounds):,.0f} | {ratio:.2f}× |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--beside", type=Path, help="the `okaeri` command of an earlier release")
    parser.add_argument("--cases", default="games-next,grocery-window")
    options = parser.parse_args()
    print("| Case | List | Requests a second | Over `for-you` |\n|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        for case in read_cases(options.logs, Path(scratch), None):
            if case.name in options.cases.split(","):
                measure(case, options.beside)


if __name__ == "__main__":
    main()
