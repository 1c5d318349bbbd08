"""The manual's examples work, and what is generated is current."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import typer

from okaeri.app.cli import app
from okaeri.models.core.request import Request
from okaeri.models.registry import MODELS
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


@pytest.mark.parametrize("text", examples("toml"))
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


def test_the_example_of_a_new_model_is_trained_scored_and_served(tmp_path, monkeypatch):
    names = {}
    exec(examples("python", [ROOT / "docs/architecture.md"])[0], names)
    monkeypatch.setitem(MODELS, "lingered", names["Lingered"])
    visits = [("skimmed", 0), ("read", 1), ("closed", 9)]
    events = views(
        *((f"u{day}", item, at(day, minute)) for day in range(9) for item, minute in visits)
    )
    recommender, validation = train(site(tmp_path, events), models=["lingered"])
    assert validation.evaluation.scores[-1].model_variant.model == "lingered"
    assert listed(recommender, Request(user_id="new")) == ["read", "skimmed", "closed"]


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
