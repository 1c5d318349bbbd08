"""The manual's examples work, and what is generated is current."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

from okaeri import Model, OkaeriError, Reason, ScoredItems, register
from okaeri.app.cli import app
from okaeri.models.core.request import Request
from okaeri.models.ranking.ranker import read_rankers
from okaeri.models.registry import MODELS, OBJECTIVES, RETRIEVERS
from okaeri.settings import Settings
from okaeri.settings.manual import manual
from okaeri.tasks.ingest import ingest
from okaeri.workspace import Workspace
from tests.models.helpers import at, listed, views
from tests.sites import site, train

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language, pages=PAGES):
    fenced = re.compile(rf"^ *```{language}\n(.*?)```", re.DOTALL | re.MULTILINE)
    return [block for page in pages for block in fenced.findall(page.read_text("utf-8"))]


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text("utf-8") == manual(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "text", examples("toml", [page for page in PAGES if page.stem != "placements"])
)
def test_settings_are_valid(text):
    settings = tomllib.loads(text)
    if not isinstance(settings.get("events"), list):
        settings["events"] = {"path": "events.csv"} | settings.get("events", {})
    Settings.model_validate(settings)


@pytest.mark.parametrize(
    "line", re.findall(r"^ *(?:\$ )?okaeri (.*)", "".join(examples(r"\w*")), re.MULTILINE)
)
def test_commands_take_the_options_shown(line):
    words = shlex.split(line.rstrip("\\"), comments=True)
    words = words[2:] if words[0] == "-C" else words
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("okaeri", words)


def test_the_example_of_a_plugin_joins_the_blend_and_is_needed_to_serve(tmp_path, monkeypatch):
    [plugin] = examples("python", [ROOT / "docs/extending.md"])
    (tmp_path / "lingering.py").write_text(plugin, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    settings = tomllib.loads(*examples("toml", [ROOT / "docs/extending.md"]))
    visit = [("first", 0), ("skimmed", 1), ("late", 2), ("closed", 20)]
    events = views(
        *((f"u{n}", item, at(n % 9, minute)) for n in range(60) for item, minute in visit)
    )
    try:
        workspace = site(tmp_path, events, settings | {"neural": {"max_epochs": 1}})
        recommender, validation = train(workspace)
        assert validation.blends[0].source_recall["lingered"] > 0.5
        assert "lingered" in read_rankers(recommender.artifacts["blend-without-search"])[0].terms
        rows = recommender.recommend([Request(item_id="first")]).lists()[0]
        assert "read at length by those who saw first" in [row["reason"] for row in rows]
    finally:
        del RETRIEVERS["lingered"]
    with pytest.raises(OkaeriError, match=r"the retriever lingered.*`plugins`"):
        listed(recommender.with_catalogue(None), Request())


def test_a_registered_model_and_objective_are_trained_scored_and_served(tmp_path, monkeypatch):
    class Rarest(Model):
        name = "rarest"

        def steps(self):
            return [self.least_popular]

        def least_popular(self, slots):
            everyone = np.arange(len(slots.batch))
            item = np.full(len(everyone), self.catalogue.by_popularity[-1])
            yield ScoredItems.of(everyone, item, np.ones(len(item)), Reason("rare", "a rare find"))

    class RareOnly(OBJECTIVES["next"]):
        name = "rare-only"

        @staticmethod
        def targets(replay):
            return replay.run("replay/next_targets").filter("item_id = 'rare'")

    for table, added in ((MODELS, Rarest), (OBJECTIVES, RareOnly)):
        monkeypatch.setitem(table, added.name, None)
        register(added)
    events = views(*((f"u{n}", "common" if n % 4 else "rare", at(n % 9, n)) for n in range(90)))
    workspace = site(tmp_path, events, {"model": "rarest", "goal": "rare-only"})
    recommender, validation = train(workspace, models=["rarest"])
    assert validation.evaluation.scores[-1].metrics["mrr"] == 1
    assert listed(recommender, Request()) == ["rare", "common"]


def test_the_examples_of_columns_and_of_your_own_sql_read_a_file(tmp_path):
    mapping, query = map(tomllib.loads, examples("toml", [ROOT / "docs/data.md"]))
    mapping["events"]["path"] = "log.csv"
    (tmp_path / "log.csv").write_text("member_no,sku,time,event\nm1,b2,2024-01-01,enquiry\n")
    (tmp_path / "logs").mkdir()
    hits = ({"visitor": {"id": "m1"}, "url": url, "ts": "2024-01-01"} for url in ("/item/b2", "/"))
    (tmp_path / "logs/hits.jsonl").write_text("".join(json.dumps(hit) + "\n" for hit in hits))
    for settings, event in ((mapping, "conversion"), (query, "view")):
        [part] = ingest(Workspace(tmp_path, Settings.model_validate(settings))).events
        rows = pd.read_parquet(part)[["user_id", "item_id", "event"]]
        assert rows.to_numpy().tolist() == [["m1", "b2", event]]
