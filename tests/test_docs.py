"""The manual's examples work, and what is generated is current."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer

from okaeri.app.cli import app
from okaeri.models.choice import ONLY, Choice
from okaeri.models.recommender import Recommender
from okaeri.models.registry import MODELS
from okaeri.models.request import Request
from okaeri.settings import Settings
from okaeri.settings.manual import manual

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


def test_the_serving_examples_run(trained, tmp_path, monkeypatch):
    page = [ROOT / "docs/serving.md"]
    assert Request.model_validate_json(examples("json", page)[0]).k == 5
    shutil.copytree(trained.root, tmp_path / "okaeri-demo")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(examples("python", page)[0], names)
    assert len(names["lists"]) == 10


def test_the_example_of_a_new_model_serves(trained, monkeypatch):
    names = {}
    exec(examples("python", [ROOT / "docs/architecture.md"])[0], names)
    monkeypatch.setitem(MODELS, "lingered", names["Lingered"])
    choice = Choice("lingered", ONLY)
    recommender = Recommender({"state": trained.versions / "v1/state"}, [choice], choice)
    books = recommender.shelf.ids.take(recommender.shelf.by_popularity[:3]).to_pylist()
    times = ("2024-03-02 09:00", "2024-03-02 09:01", "2024-03-02 09:09")
    events = [{"item_id": book, "timestamp": at} for book, at in zip(books, times, strict=True)]
    (items,) = recommender.recommend([Request(user_id="new", events=events)]).lists()
    assert (items[0]["item_id"], items[0]["score"]) == (events[1]["item_id"], 8 * 60)
