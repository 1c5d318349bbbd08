"""The examples in the manual's pages on serving and A/B tests."""

import json
import re
import shlex
from pathlib import Path

import duckdb

from okaeri.serving.reloading import file_problems
from okaeri.tasks.ab.control import start
from tests.service.helpers import write_settled

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_serving_examples_work(shop, client, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("okaeri-demo").symlink_to(shop.root)
    [request], [program] = blocks("serving.md", "json"), blocks("serving.md", "python")
    assert len(client.post("/v1/recommend", content=request).json()["items"]) == 5
    exec(program, names := {})
    assert len(names["lists"]) == 10

    Path("requests.jsonl").write_text(json.dumps(json.loads(request)))
    shell = "".join(blocks("serving.md", "sh"))
    commands = re.findall(r"^okaeri (recommend .*)", shell, re.MULTILINE)
    assert {run(*shlex.split(command))[0] for command in commands} == {0}
    calls = re.findall(r"localhost:8000(\S+) --json '(.*)'", shell)
    assert {client.post(path, content=body).status_code for path, body in calls} == {200}


def test_the_placements_examples_work(shop, client, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [rules], shell = blocks("placements.md", "toml"), "".join(blocks("placements.md", "sh"))
    write_settled(shop.root / "placements.toml", rules)
    assert file_problems(shop) == []
    commands = re.findall(r"^okaeri (.*)", shell, re.MULTILINE)
    assert [run(*shlex.split(command))[0] for command in commands] == [0, 0]
    [(path, body)] = re.findall(r"localhost:8000(\S+) --json '(.*)'", shell)
    assert len(client.post(path, content=body).json()["items"]) == 10


def test_the_manuals_sql_assigns_as_the_product_does(shop):
    test, [expression] = start(shop, share=0.5).test, blocks("ab-tests.md", "sql")
    rows = duckdb.execute(
        f"select user_id, {expression} from (select 'u' || range as user_id, "
        "md5(? || ':' || user_id) as digest, 0.5::double as share from range(200))",
        [test.salt],
    ).fetchall()
    assert rows == [(user_id, test.arm(user_id)) for user_id, _ in rows]
