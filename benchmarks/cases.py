"""A case: a log, a cut, and the hidden days after it. docs/benchmarks.md credits the logs."""

import json
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from okaeri.models.objectives.basket import Basket
from okaeri.models.registry import OBJECTIVES
from okaeri.settings import Settings
from okaeri.sql import Database
from okaeri.tasks.evaluation.metrics import Ranks
from okaeri.tasks.evaluation.replay import Replay, replay_objectives
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.workspace import Workspace

FILES = ("events", "searches", "items")


class OneCartAnOrder(Basket):
    """Each hidden order gives one cart of up to three items. Training draws several."""

    most_requests = 10_000

    @staticmethod
    def targets(replay: Database) -> duckdb.DuckDBPyRelation:
        query = """
            with orders as (
                select session_id, any_value(user_id) as user_id,
                    list(distinct {'hash': md5(session_id || item_id), 'item_id': item_id}) as lines
                from replayed_events where timestamp >= $day group by session_id
            ),
            shuffled as (
                select *, [line.item_id for line in list_sort(lines)] as items,
                    least(3, len(lines) - 1) as size
                from orders where len(lines) > 1
            )
            select session_id as request_id, user_id, $day::timestamp as timestamp,
                items[:size] as context, unnest(items[size + 1:]) as item_id, 'view' as event
            from shuffled"""
        return replay.connection.sql(query, params={"day": replay.parameters["day"]})


@dataclass(frozen=True)
class Case:
    name: str
    log: Path
    task: str
    cut: date
    end: date
    folder: Path
    """Scratch space. The past and the requests are written here."""
    judge: Path | None
    """An outside script that prepares and scores cases, to check the figures against."""

    @property
    def goal(self) -> str:
        return "next" if self.task == "next" else "window"

    @property
    def horizon(self) -> int:
        return (self.end - self.cut).days

    @property
    def files(self) -> dict[str, Path]:
        """The past, by kind."""
        kinds = (kind for kind in FILES if (self.log / f"{kind}.parquet").exists())
        return {kind: self.folder / f"{kind}.parquet" for kind in kinds}

    def settings(self, folder: Path) -> Settings:
        """Those of a site whose logs are in this folder."""
        given: dict[str, Any] = {
            k: {"path": str(folder / f"{k}.parquet"), "missing": []} for k in self.files
        }
        horizon = self.horizon if self.goal == "window" else None
        return Settings(goal=self.goal, horizon_days=horizon, **given)

    @cached_property
    def future(self) -> Replay:
        workspace = Workspace(self.folder / "whole", self.settings(self.log))
        logs = ingest(workspace)
        cut = plan_run(workspace, logs, self.cut).final
        objective = OneCartAnOrder if self.task == "basket" else OBJECTIVES[self.task]
        return replay_objectives(workspace, logs, cut, self.end, [objective], limited=False)[
            self.task
        ]

    def prepare(self) -> None:
        if self.judge:
            self.ask_judge("prepare", self.folder)
            return
        self.folder.mkdir(parents=True, exist_ok=True)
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
        item_ids = rows["item_id"].cast(pa.large_string()).combine_chunks()
        at, found = future.targets_among(request_index, item_ids)
        outcome = Ranks(future, np.where(found, rows["rank"].to_numpy()[at], np.inf))
        if self.judge:
            theirs = json.loads(self.ask_judge("score", answers))["all"]
            ours = outcome.metrics()
            for metric, value in theirs.items():
                own = ours.get(metric.replace("mrr_at_20", "mrr"), value)
                if metric != "accuracy" and abs(own - value) > 1e-4:
                    raise SystemExit(f"{self.name}: {metric} is {own}, but {value} to the judge")
        return outcome

    def ask_judge(self, action: str, where: object) -> str:
        command = [sys.executable, str(self.judge), action, self.name, str(where)]
        return subprocess.check_output([*command, "--data", str(self.log.parent)], text=True)


def read_cases(logs: Path, scratch: Path, judge: Path | None) -> list[Case]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [
        Case(
            name,
            logs.resolve() / one["log"],
            one["task"],
            one["cut"],
            one["end"],
            scratch / name,
            judge,
        )
        for name, one in listed.items()
    ]
