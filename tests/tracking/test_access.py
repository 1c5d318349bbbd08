"""The private workspace, its secret, and the guard in front of the servers."""

import stat
from concurrent.futures import ThreadPoolExecutor
from urllib.request import proxy_bypass_environment

import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient, WebSocketDenialResponse

from okaeri import InputError, Workspace
from okaeri.app.guard import protected
from okaeri.app.launcher.prefect_server import client_environment
from okaeri.settings.overrides import parse_overrides
from okaeri.tasks.runtime.servers import creating_once

HERE = "http://127.0.0.1:4200"
LOGIN = ("okaeri", "合言葉")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "okaeri.toml").write_text('events.path = "log.csv"\nneural.event_days = 9\n')
    return tmp_path


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_opening_a_workspace_closes_it_to_other_accounts(folder):
    folder.chmod(0o775)
    Workspace.open(folder)
    assert mode(folder) == 0o700


def test_a_folder_that_all_accounts_share_is_refused_and_left_alone(folder):
    folder.chmod(0o1777)
    with pytest.raises(InputError, match="shared by all accounts"):
        Workspace.open(folder)
    assert mode(folder) == 0o1777


def test_all_who_ask_at_once_get_the_same_new_secret(folder):
    with ThreadPoolExecutor(8) as pool:
        [secret] = set(pool.map(lambda _: Workspace.open(folder).secret, range(8)))
    assert len(secret) == 32
    assert (folder / "secret").read_text() == f"{secret}\n"
    assert mode(folder / "secret") == 0o600


def test_a_secret_may_be_typed_in_an_editor_and_an_empty_one_is_replaced(folder):
    (folder / "secret").write_bytes("\ufeff合言葉\r\n".encode())
    assert Workspace.open(folder).secret == "合言葉"
    (folder / "secret").write_bytes("\ufeff\n".encode())
    assert Workspace.open(folder).secret == Workspace.open(folder).secret != "\ufeff"


def test_overrides_change_one_setting_each_and_leave_the_file_alone(folder):
    given = ["neural.max_epochs=2", 'areas=["city"]', "events.columns.user_id=[Member]"]
    settings = Workspace.open(folder, parse_overrides(given)).settings
    assert (settings.neural.max_epochs, settings.neural.event_days) == (2, 9)
    assert settings.areas == ("city",)
    assert "[Member]" in settings.model_dump_json()
    assert Workspace.open(folder, {"neural": {"max_epochs": 2}}).settings.neural == settings.neural
    assert Workspace.open(folder).settings.areas == ()
    with pytest.raises(InputError, match=r"neural\.epochs: unknown setting"):
        Workspace.open(folder, {"neural.epochs": 2})
    (folder / "okaeri.toml").write_text(
        'ignore_dates = ["2026-01-01"]\n[[events]]\npath = "a.csv"\n[[events]]\npath = "b.csv"\n'
    )
    before, after = (Workspace.open(folder, one).settings for one in (None, {"seed": 1}))
    assert after == before.model_copy(update={"seed": 1})
    with pytest.raises(InputError, match="--set seed: write it as"):
        parse_overrides(["seed"])


@pytest.mark.parametrize("name", ["no_proxy", "NO_PROXY"])
@pytest.mark.parametrize("hosts", ["mlflow.example.com", "*"])
def test_hosts_that_bypass_the_proxy_go_on_doing_so(name, hosts, folder, monkeypatch):
    monkeypatch.delenv(name.swapcase(), raising=False)
    monkeypatch.setenv(name, hosts)
    for variable, value in client_environment(Workspace.open(folder), HERE).items():
        monkeypatch.setenv(variable, value)
    assert proxy_bypass_environment("mlflow.example.com")
    assert proxy_bypass_environment("127.0.0.1")


def test_creating_a_database_clears_its_journal_and_keeps_its_backup(tmp_path):
    for name in ("mlflow.db.bak", "mlflow.db-wal"):
        (tmp_path / name).touch()
    with creating_once(tmp_path / "mlflow.db"):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["mlflow.db.bak"]


def client(base=HERE, **options):
    async def greet(websocket):
        await websocket.accept()
        await websocket.send_text("hello")
        await websocket.close()

    page = Route("/{name}", lambda _: PlainTextResponse("private"), methods=["GET", "POST"])
    app = Starlette(routes=[page, WebSocketRoute("/socket", greet)])
    return TestClient(protected(app, LOGIN[1], open_paths={"/health"}, **options), base)


@pytest.mark.parametrize("login", [None, ("okaeri", ""), ("okaeri", "x"), ("admin", LOGIN[1])])
def test_a_request_without_the_password_is_asked_for_it(login):
    answer = client().get("/page", auth=login)
    assert answer.status_code == 401
    assert answer.headers["www-authenticate"].startswith("Basic ")
    assert client().post("/health", auth=login).status_code == 401
    assert client().get("/health", auth=login).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"origin": HERE, "sec-fetch-site": "same-origin"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"origin": "http://127.0.0.1:8080", "sec-fetch-dest": "document"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "example.com", "origin": "http://example.com"}, 403),
    ],
)
def test_a_signed_in_browser_does_not_let_other_sites_in(headers, status):
    assert client().get("/page", headers=headers, auth=LOGIN).status_code == status


def test_a_server_beyond_loopback_takes_its_own_name_and_origin():
    public = client("https://shop.example.com", any_host=True)
    for origin, status in (("https://shop.example.com", 200), ("https://example.com", 403)):
        assert public.post("/page", headers={"origin": origin}, auth=LOGIN).status_code == status


def test_a_websocket_needs_the_password_too():
    address, signed_in = "ws://127.0.0.1:4200/socket", client()
    signed_in.auth = LOGIN
    with signed_in.websocket_connect(address) as websocket:
        assert websocket.receive_text() == "hello"
    with pytest.raises(WebSocketDenialResponse), client().websocket_connect(address):
        pass
