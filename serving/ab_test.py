"""The design of an A/B test, and the file that lists a workspace's tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from hashlib import md5
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from okaeri.errors import OkaeriError
from okaeri.files import atomic
from okaeri.models.core.variant import ModelVariant
from okaeri.workspace import Workspace

FORMAT = 2
"""Format 1 had no placements. Its tests read as tests of every placement."""

Arm = Literal["control", "treatment"]
Primary = Literal["buyers", "views"]


class ABTest(BaseModel, frozen=True):
    """All that is fixed when a test starts, and the time at which it was stopped."""

    number: int
    control: ModelVariant | None
    """None is the default model if the arm has a placement, and otherwise a list of no items."""
    treatment: ModelVariant | None
    placement: str | None = None
    """The one placement whose requests are in the test. None means all of them."""
    control_placement: str | None = None
    """The placement whose kind and rules the arm answers with. None means the one asked for."""
    treatment_placement: str | None = None
    share: float
    salt: str
    primary: Primary
    started_at: datetime
    days: int
    stopped_at: datetime | None = None

    @property
    def planned_end(self) -> datetime:
        return self.started_at + timedelta(days=self.days)

    @property
    def end(self) -> datetime:
        return self.stopped_at or self.planned_end

    @property
    def model_variants(self) -> set[ModelVariant]:
        return {model_variant for model_variant in (self.control, self.treatment) if model_variant}

    @property
    def placements(self) -> set[str]:
        """The placements that must exist for the test to go on."""
        named = (self.placement, self.control_placement, self.treatment_placement)
        return {name for name in named if name}

    def running(self, now: datetime) -> bool:
        return self.stopped_at is None and now < self.planned_end

    def arm(self, user_id: str) -> Arm | None:
        """The arm that the id's hash gives, or None outside the share. Also in `ab/arms.sql`."""
        digest = md5(f"{self.salt}:{user_id}".encode(), usedforsecurity=False).digest()
        if int.from_bytes(digest[:4]) >= self.share * 2**32:
            return None
        return "control" if digest[4] < 128 else "treatment"

    def model_variant(self, arm: Arm, default: ModelVariant | None = None) -> ModelVariant | None:
        """The model that the arm answers with, given the serving default. None means no items."""
        if self.placement_of(arm):
            return default
        return self.control if arm == "control" else self.treatment

    def covers(self, placement: str) -> bool:
        return self.placement in (None, placement)

    def placement_of(self, arm: Arm) -> str | None:
        return self.control_placement if arm == "control" else self.treatment_placement

    def name(self, arm: Arm) -> str:
        """The arm as a user names it: a placement, a model, or `none`."""
        return self.placement_of(arm) or str(self.model_variant(arm) or "none")

    def folder(self, workspace: Workspace) -> Path:
        return workspace.root / "ab" / str(self.number)


class Register(BaseModel):
    """The content of `ab/tests.json`."""

    format: int = FORMAT
    tests: list[ABTest] = []


def register_file(workspace: Workspace) -> Path:
    return workspace.root / "ab" / "tests.json"


def all_tests(workspace: Workspace) -> list[ABTest]:
    """The tests, oldest first. Only the last can be running."""
    file = register_file(workspace)
    try:
        register = Register.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError:
        raise OkaeriError(
            f"{file} is damaged. Restore it from a backup, or move {file.parent} away to drop "
            "all A/B tests."
        ) from None
    if register.format > FORMAT:
        raise OkaeriError(
            f"{file} has format {register.format}, and this release reads up to {FORMAT}. "
            "Upgrade Okaeri."
        )
    return register.tests


def latest_test(workspace: Workspace) -> ABTest | None:
    tests = all_tests(workspace)
    return tests[-1] if tests else None


@contextmanager
def editing_tests(workspace: Workspace) -> Iterator[list[ABTest]]:
    """Yield the tests under a lock, and store the list as the block leaves it."""
    from filelock import FileLock

    file = register_file(workspace)
    file.parent.mkdir(exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        tests = all_tests(workspace)
        yield tests
        with atomic(file) as draft:
            draft.write_text(Register(tests=tests).model_dump_json(indent=1), "utf-8")
