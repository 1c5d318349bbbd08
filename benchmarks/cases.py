"""A case: a log, a cut, and the hidden days after it. docs/benchmarks.md credits the logs."""

import json
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from okaeri.settings import Goal, Settings
from okaeri.tasks.evaluation.metrics import Ranks
from okaeri.tasks.evaluation.replay import Replay, replay_days
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.workspace import Workspace

FILES = ("events", "searches", "items")


@dataclass(frozen=True)
class Case:
    name: str
    log: Path
    goal: Goal
    cut: date
    end: date
    folder: Path
    """Scratch space. The past and the requests are written here."""
    judge: Path | None
    """An outside script that prepares and scores cases, to check the figures against."""

    @property
    def horizon(self) -> int:
        return (self.end - self.cut).days

    @property
    def files(self) -> dict[str, Path]:
        """The past, by kind."""
        return {
            k: self.folder / f"{k}.parquet" for k in FILES if (self.log / f"{k}.parquet").exists()
        }

    @cached_property
    def future(self) -> Replay:
        sources = {
            kind: {"path": str(self.log / file.name), "missing": []}
            for kind, file in self.files.items()
        }
        workspace = Workspace(self.folder / "whole", Settings(goal=self.goal, **sources))
        logs = ingest(workspace)
        return replay_days(workspace, logs, plan_run(workspace, logs, self.cut).final, self.end)

    def prepare(self) -> None:
        if self.judge:
            self._ask_judge("prepare", self.folder)
            return
        self.folder.mkdir(parents=True)
        for kind, file in self.files.items():
            rows = duckdb.read_parquet(str(self.log / file.name))
            rows.filter("true" if kind == "items" else f"timestamp < '{self.cut}'").to_parquet(
                str(file)
            )
        lines = (request.model_dump_json(exclude_defaults=True) for request in self.future.requests)
        (self.folder / "requests.jsonl").write_text("\n".join(lines), "utf-8")

    def outcome(self, answers: Path) -> Ranks:
        rows, future = pq.read_table(answers), self.future
        request_ids = pa.array([request.request_id for request in future.requests])
        request_index = pc.index_in(rows["request_id"].cast(pa.string()), request_ids).to_numpy()
        at, found = future.targets_among(
            request_index, rows["item_id"].cast(pa.large_string()).combine_chunks()
        )
        outcome = Ranks(future, np.where(found, rows["rank"].to_numpy()[at], np.inf))
        if self.judge:
            theirs = json.loads(self._ask_judge("score", answers))["all"]
            ours = outcome.metrics(self.goal) | {"mrr_at_20": outcome.headline("next").mean()}
            for metric in theirs.keys() & ours.keys() - {"accuracy"}:
                if abs(ours[metric] - theirs[metric]) > 1e-4:
                    raise SystemExit(
                        f"{self.name}: {metric} is {ours[metric]}, but {theirs} to the judge"
                    )
        return outcome

    def _ask_judge(self, action: str, path: Path) -> str:
        command = [sys.executable, str(self.judge), action, self.name, str(path)]
        return subprocess.check_output([*command, "--data", str(self.log.parent)], text=True)


def read_cases(logs: Path, scratch: Path, judge: Path | None) -> list[Case]:
    listed = tomllib.loads((logs / "cases.toml").read_text("utf-8"))
    logs = logs.resolve()
    return [
        Case(
            name, logs / case["log"], case["task"], case["cut"], case["end"], scratch / name, judge
        )
        for name, case in listed.items()
    ]
