import json
import shutil
from datetime import date

import pytest

from okaeri.app.status import print_status, read_status
from okaeri.errors import InputError, VersionError
from okaeri.files import UNFINISHED
from okaeri.models.core.variant import ModelVariant
from okaeri.models.storage.version import open_version, write_version
from okaeri.serving.release_state import history, pointer_file, serving_version, stored_versions
from okaeri.tasks.release import publishing
from okaeri.tasks.release.cleanup import clear_leftovers
from okaeri.tasks.release.nights import conclude
from okaeri.tasks.release.outcome import Outcome
from okaeri.tasks.runtime.servers import creating_once
from tests.operations.helpers import configured

POPULAR = ModelVariant("popular", "default")


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "part").mkdir()
    (tmp_path / "part" / "weights").write_bytes(b"12345")
    return configured(tmp_path)


def publish(workspace, day, result="published"):
    as_of = date(2026, 3, day)
    folder = workspace.versions / publishing.next_version(workspace, as_of)
    write_version(folder, {"state": workspace.root / "part"}, as_of, [POPULAR], POPULAR)
    conclude(workspace, Outcome(as_of=as_of, result=result, version=folder.name))
    return folder.name


def test_a_rollback_holds_until_released(workspace):
    first, _ = publish(workspace, 1), publish(workspace, 2)
    assert publishing.roll_back(workspace) == first
    newest = publish(workspace, 3)
    publish(workspace, 9, "kept back")
    assert serving_version(workspace) == first
    assert publishing.release(workspace) == serving_version(workspace) == newest
    assert publish(workspace, 4) == serving_version(workspace)


def test_rollbacks_retrace_what_served_and_not_what_was_only_made(workspace):
    first, second = publish(workspace, 7), publish(workspace, 9)
    publish(workspace, 8, "kept back")
    publish(workspace, 5)
    assert [publishing.roll_back(workspace) for _ in range(2)] == [second, first]
    publish(workspace, 10)
    publishing.release(workspace)
    assert publishing.roll_back(workspace) == first


def test_without_their_history_versions_are_rolled_back_by_date(workspace):
    versions = [publish(workspace, day) for day in (1, 2, 3)]
    pointer_file(workspace).unlink()
    assert [publishing.roll_back(workspace) for _ in versions] == versions[::-1]


def test_a_rollback_to_nowhere_changes_nothing(workspace):
    only = publish(workspace, 1)
    shutil.copytree(
        workspace.versions / only, workspace.versions / "2026-03-02.1"
    )  # a killed run's
    for version in (None, "2026-03-01.7", "../part"):
        with pytest.raises(InputError, match="There is no"):
            publishing.roll_back(workspace, version)
    with pytest.raises(InputError, match="nothing to release"):
        publishing.release(workspace)
    assert serving_version(workspace) == only


def test_a_rollback_passes_over_a_damaged_version(workspace):
    first, second, _ = (publish(workspace, day) for day in (1, 2, 3))
    (workspace.versions / second / "state" / "weights").write_bytes(b"12346")
    with pytest.raises(VersionError, match=f"{second} is damaged: state/weights has changed"):
        publishing.roll_back(workspace, second)
    assert publishing.roll_back(workspace) == first


def test_pruning_spares_the_serving_version_and_any_that_is_open(workspace):
    versions = [publish(workspace, 1) for _ in range(11)]
    publishing.roll_back(workspace, versions[0])
    reader = open_version(workspace.versions / versions[2])
    publishing.prune_versions(workspace, keep=2)
    assert stored_versions(workspace) == [versions[n] for n in (0, 2, 9, 10)]
    del reader
    publishing.prune_versions(workspace, keep=0)
    assert stored_versions(workspace) == [versions[0]]
    assert publish(workspace, 1) not in versions


def test_a_newer_format_is_refused_by_name(workspace, capsys):
    version = publish(workspace, 1)
    (workspace.versions / version / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(VersionError, match=f"Version {version} has format 99"):
        open_version(workspace.versions / version)
    print_status(read_status(workspace))
    assert f"Version {version} has format 99" in capsys.readouterr().out

    pointer_file(workspace).write_text(json.dumps({"format": 99, "history": "another shape"}))
    with pytest.raises(VersionError, match="has format 99"):
        serving_version(workspace)


def test_a_history_of_format_1_opens_without_the_errors_that_it_quoted(workspace):
    failure = {"at": "2026-03-02T03:00:00", "kind": "failed", "reason": "It has u7, hunter2."}
    refusal = failure | {"kind": "refused", "reason": "The events are missing."}
    workspace.versions.mkdir()
    pointer_file(workspace).write_text(json.dumps({"format": 1, "history": [failure, refusal]}))
    clear_leftovers(workspace)
    assert [event.kind for event in history(workspace)] == ["failed", "refused"]
    assert history(workspace)[1].reason == refusal["reason"]
    assert "hunter2" not in pointer_file(workspace).read_text()


def test_a_damaged_serving_version_is_a_problem_and_no_reason_to_waive_the_gate(workspace):
    first, second = publish(workspace, 1), publish(workspace, 2)
    (workspace.versions / second / "state" / "weights").write_bytes(b"12346")
    assert f"Version {second} is damaged" in " ".join(read_status(workspace)["problems"])
    assert publishing.serving_manifest(workspace).version == first


def test_a_half_written_version_is_not_listed_and_is_cleared(workspace):
    version = publish(workspace, 1)
    draft = workspace.versions / f"{UNFINISHED}2026-03-02.1"
    draft.mkdir()
    assert stored_versions(workspace) == [version]
    clear_leftovers(workspace)
    assert not draft.exists()


def test_a_database_is_begun_afresh_only_if_its_creation_was_cut_off(tmp_path):
    database = tmp_path / "store.db"

    def fail_while_opening():
        with creating_once(database):
            database.touch()
            raise KeyboardInterrupt

    for survives in (False, True):
        with pytest.raises(KeyboardInterrupt):
            fail_while_opening()
        with creating_once(database):
            assert database.exists() == survives
            database.touch()
