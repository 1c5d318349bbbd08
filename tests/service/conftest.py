import pytest
from fastapi.testclient import TestClient

from okaeri.app.service.api import create_app
from tests.service.helpers import copy_of


@pytest.fixture
def shop(trained, tmp_path):
    return copy_of(trained, tmp_path / "本屋's shop")


@pytest.fixture
def client(shop):
    with TestClient(create_app(shop), base_url="http://localhost:8000") as client:
        yield client


@pytest.fixture
def run(shop, monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code, stdout and stderr."""
    from okaeri.app.cli import main

    def run(*arguments, folder=shop.root):
        monkeypatch.setattr("sys.argv", ["okaeri", "-C", str(folder), *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run
