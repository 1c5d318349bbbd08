"""Makes `format-1.tar.xz`: a workspace of the simulated shop, and the lists that it gave.

Run it with commit fbe0bed installed, not with today's code:  python -P make_format_1.py
"""

import json
import shutil
import subprocess
import sys
import tarfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from okaeri import Recommender, Workspace
from okaeri.app.training import training
from okaeri.models.neural import weights
from okaeri.models.version import read_manifest
from okaeri.tasks import blend
from okaeri.tasks.ab import control
from okaeri.tasks.demo import simulate
from okaeri.tasks.ingest.setup import create_workspace
from okaeri.tasks.serving.posted import Posted, Posting
from okaeri.tasks.tracking import registry

ROOT = Path("/tmp/okaeri-format-1/bookshop")
AS_OF = date(2024, 3, 1)
NOON = f"{AS_OF} 12:00:00"


def okaeri(*arguments):
    command = [sys.executable, "-Pm", "okaeri.app", "-C", ROOT, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(days_back, goal):
    file = ROOT / "okaeri.toml"
    old = Workspace.open(ROOT).settings.goal
    file.write_text(file.read_text().replace(f'goal = "{old}"', f'goal = "{goal}"'))
    with training(Workspace.open(ROOT)) as run:
        return run(AS_OF - timedelta(days=days_back), force=True).version


def varied_requests(shop):
    regular, (searcher, _), books = shop.regular(), shop.newcomer(), list(shop.books.ids)
    view = {"item_id": books[3], "timestamp": f"{AS_OF} 11:58:00", "dwell_seconds": 40}
    purchase = {"item_id": books[8], "timestamp": f"{AS_OF} 11:59:00", "event": "conversion"}
    requests = [
        *({"user_id": user} for user in (regular, searcher, "a stranger", *shop.people.ids[:8])),
        {"user_id": regular, "item_id": books[5]},
        {"user_id": regular, "exclude_seen": True},
        {"user_id": regular, "events": [view, purchase], "exclude_bought": True},
        {"user_id": regular, "where": {"price": {"max": 1500}}, "exclude": books[:20]},
        {"user_id": regular, "candidates": books[10:30], "k": 20},
        {"user_id": "a stranger", "events": [view]},
        {"user_id": "a stranger", "searches": [{"query": "料理 レシピ"}]},
    ]
    return [{"k": 8, "timestamp": NOON} | one for one in requests]


def lists(requests, *choice):
    rows = Recommender(ROOT).recommend(requests, *choice)
    return rows[["request_id", "item_id", "score", "reason"]].to_numpy().tolist()


def lists_of_every_model(version, requests):
    okaeri("rollback", version)
    choices = read_manifest(ROOT / "versions" / version).choices
    return {":".join(choice): lists(requests, *choice) for choice in choices}


def post(shop):
    workspace, books = Workspace.open(ROOT), list(shop.books.ids)
    poster = {"user_id": "a poster", "timestamp": f"{AS_OF} 11:00:00"}
    events = [
        poster | {"item_id": books[1], "event_id": "e1", "session_id": "s1"},
        poster | {"item_id": books[2], "event": "conversion", "timestamp": f"{AS_OF} 11:05:00"},
    ]
    store = Posted(workspace)
    store.add(store.rows(Posting(events=events, searches=[poster | {"query": "travel guide"}])))
    store.close()
    asked = {"user_id": "a poster", "timestamp": NOON}
    return [asked, asked | {"exclude_bought": True}]


def pack(archive):
    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    for name in ("cache", "run", "prefect/ui"):
        shutil.rmtree(ROOT / name, ignore_errors=True)
    # A large window lets MLflow's copy of each version cost nothing.
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        tar.add(ROOT.parent, ".", filter=anonymous)


def coarse(array):
    """Keep one bit of each weight's fraction, so that the archive is small."""
    if array.dtype != np.float32:
        return array
    return (array.view(np.uint32) & 0xFFC00000).view(np.float32)


def main():
    weights.save = lambda arrays: save({name: coarse(one) for name, one in arrays.items()})
    # It would name the folder that Okaeri was installed from.
    registry._own_requirement = lambda: "okaeri==0.1.0"
    shop = simulate(ROOT / "logs", AS_OF, size=0.03, days=35)
    files = {"events": "events", "searches": "searches", "items": "items.csv", "users": "users.csv"}
    sources = {name: ROOT / "logs" / file for name, file in files.items()}
    create_workspace(ROOT, timezone="Asia/Tokyo", overrides=["neural.max_epochs=2"], **sources)
    (ROOT / "blocked.txt").write_text(f"{shop.books.ids[0]}  # recalled\n")

    versions = [train(2, "window"), train(1, "next")]
    # The shop is too small for trees to be chosen on their merits.
    blend._FEWEST_HITS_FOR_TREES, blend._trees_pay = 0, lambda _: True
    versions.append(train(0, "next"))

    requests = varied_requests(shop)
    expected = {"requests": requests}
    expected["lists"] = {version: lists_of_every_model(version, requests) for version in versions}
    okaeri("rollback", versions[1])
    expected["requests_after_posts"] = post(shop)
    expected["lists_after_posts"] = lists(expected["requests_after_posts"])

    control.start(Workspace.open(ROOT), share=0.8, days=36_500)
    recommender = Recommender(ROOT)
    recommender.recommend([{"user_id": user} for user in shop.people.ids[:60]], record=True)
    expected["arms"] = {user: recommender.arm(user) for user in shop.people.ids[:60]}
    expected["lists_in_the_test"] = lists(requests)
    expected["status"] = json.loads(okaeri("status", "--json"))
    (ROOT.parent / "expected.json").write_text(json.dumps(expected, ensure_ascii=False), "utf-8")
    pack(Path(__file__).with_name("format-1.tar.xz"))


if __name__ == "__main__":
    main()
