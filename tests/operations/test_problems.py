"""What `status` and `operations.alert_url` are told of a bad night, and what they are not."""

import json
import threading
from datetime import date, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from okaeri.app.demo.site import Rewound
from okaeri.app.status import status_of_folder
from okaeri.errors import InputError, OkaeriError, without_secrets
from okaeri.models.core.variant import ModelVariant
from okaeri.models.storage.version import write_version
from okaeri.serving.problems import workspace_problems
from okaeri.serving.release_state import pointer_file
from okaeri.tasks.release.nights import conclude, open_for_training, training_turn
from okaeri.tasks.release.outcome import Check, Outcome, TrainParameters
from okaeri.tasks.runtime import schedule
from okaeri.tasks.runtime.failures import explained
from tests.operations.helpers import AS_OF, DAY, configured

REFUSED = Outcome(as_of=AS_OF, result="refused", reasons=["The events are missing."])
UNCHANGED = Outcome(as_of=AS_OF, result="unchanged", version="v1")
STALE = Check(subject="events", passed=False, finding="The log is stale.", blocking=False)


@pytest.fixture
def hook():
    """The host and path of a webhook, and the messages that it has received."""
    messages = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            messages.append(json.loads(body)["message"])
            self.send_response(200 if self.path.endswith("t0ken") else 403)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}/t0ken", messages
        server.shutdown()


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_a_bad_night_is_a_problem_and_an_alert_until_a_good_one(tmp_path, hook, scheme):
    workspace = configured(tmp_path, alert_url=f"{scheme}://{hook[0]}")
    for outcome, problem in (
        (REFUSED, "was refused. The events are missing."),
        (UNCHANGED.changed(result="kept back"), "was refused"),
        (UNCHANGED.changed(checks=[STALE]), "The log is stale."),
    ):
        conclude(workspace, outcome)
        assert problem in " ".join(workspace_problems(workspace))
    conclude(workspace, UNCHANGED)
    assert workspace_problems(workspace) == []
    assert hook[1] == [REFUSED.verdict(), UNCHANGED.changed(checks=[STALE]).verdict()]


def test_an_alert_that_cannot_be_sent_is_a_problem_that_keeps_the_address_secret(tmp_path, hook):
    conclude(workspace := configured(tmp_path, alert_url=f"http://{hook[0]}-revoked"), REFUSED)
    assert "An alert could not be sent" in workspace_problems(workspace)[1]
    assert "t0ken" not in pointer_file(workspace).read_text() + repr(workspace)


@pytest.mark.parametrize("typo", ["gaol = 'next'", "seed = "])
def test_a_typo_in_the_settings_fails_the_night_and_status_still_works(tmp_path, hook, typo):
    configured(tmp_path, alert_url=f"http://{hook[0]}")
    file = tmp_path / "okaeri.toml"
    file.write_text(f"{typo}\n{file.read_text()}")
    with pytest.raises(InputError):
        open_for_training(tmp_path)
    status = status_of_folder(tmp_path)
    assert status["last_run"]["kind"] == "failed"
    assert all("okaeri.toml" in text for text in (status["problems"][0], *hook[1]))
    assert len(hook[1]) == 1


def test_an_old_version_is_a_problem(tmp_path):
    workspace, popular = configured(tmp_path), ModelVariant("popular", "default")
    write_version(workspace.versions / "v1", {}, AS_OF, [popular], popular)
    conclude(workspace, UNCHANGED.changed(result="published"))
    assert workspace_problems(Rewound.to(workspace, AS_OF + 2 * DAY)) == []
    [problem] = workspace_problems(Rewound.to(workspace, AS_OF + 8 * DAY))
    assert problem == "The serving version, v1, is 8 days old."


@pytest.mark.parametrize(
    "error",
    [
        OSError("413 for url: http://alice:hunter2@mlflow.example/api"),
        ValueError("Could not convert 'hunter2'"),
        InputError("events.csv has no header.", excerpt="It begins with hunter2."),
    ],
)
def test_no_password_and_no_cell_is_stored_with_a_failure(tmp_path, error):
    workspace = configured(tmp_path)
    with pytest.raises(OkaeriError), training_turn(workspace, TrainParameters()):
        raise error
    assert "failed" in workspace_problems(workspace)[0]
    assert "hunter2" not in pointer_file(workspace).read_text()


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("at postgresql://me:p@ss/w0rd@db/shop.", "at postgresql://db/shop."),
        ("for 'https://s3.example/a?X-Amz-Signature=ab&b=1'", "for 'https://s3.example/a'"),
        ("host=db password=hunter2 user=me", "host=db password=*** user=me"),
        ("Bearer from-the-environment", "Bearer ***"),
        ("recall@5 of models:/okaeri@champion", "recall@5 of models:/okaeri@champion"),
    ],
)
def test_secrets_are_taken_out_of_text(text, kept, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "from-the-environment")
    assert without_secrets(text) == kept


def test_wrong_prefect_credentials_are_named_as_such():
    response = httpx.Response(401, request=httpx.Request("POST", "http://prefect.example/api"))
    with pytest.raises(httpx.HTTPStatusError) as raised:
        response.raise_for_status()
    assert "PREFECT_API_AUTH_STRING" in str(explained(raised.value))


@pytest.mark.parametrize(
    "cron", ["0 3 * * 5L", "0 3 * * L5", "0 3 LW * *", "0 3 L * *", "0 3 * * 5#2", "R 3 * * *"]
)
def test_the_settings_take_the_schedules_that_prefect_takes(tmp_path, cron):
    from prefect.schedules import Cron

    try:
        Cron(cron)
    except ValueError:
        with pytest.raises(InputError, match="is not a cron schedule"):
            configured(tmp_path, schedule=cron)
    else:
        assert schedule.next_due(configured(tmp_path, schedule=cron), datetime.now()).hour == 3


def test_the_schedule_keeps_its_hour_when_the_clocks_change(tmp_path):
    workspace = configured(tmp_path, "America/New_York", schedule="30 4 * * *")
    due = schedule.next_due(workspace, datetime.fromisoformat("2026-03-07T17:00Z"))
    assert due == datetime.fromisoformat("2026-03-08T08:30Z")
    assert schedule.last_due(workspace, due).date() == date(2026, 3, 8)


def test_a_paused_schedule_owes_no_run_and_says_so(tmp_path):
    workspace = configured(tmp_path)
    schedule.mark_handled(workspace, datetime.fromisoformat(f"{AS_OF}T03:00Z"))
    assert schedule.missed_run(workspace, paused=True) is None
    assert "is paused" in schedule.describe(workspace)
