import shutil

import pytest

from okaeri import Workspace
from okaeri.flows.train import TrainParameters, run_training
from tests.operations.helpers import AS_OF, DAY, small_shop


@pytest.fixture(scope="package")
def two_nights(tmp_path_factory):
    """A small shop, and the outcomes of its two runs."""
    root = tmp_path_factory.mktemp("tracking") / "shop"
    small_shop(root)
    settings = root / "okaeri.toml"
    settings.write_text('model = "revisit"\n' + settings.read_text())
    workspace = Workspace.open(root)
    nights = [TrainParameters(day, ("revisit",)) for day in (AS_OF - DAY, AS_OF)]
    return workspace, [run_training(workspace, night) for night in nights]


@pytest.fixture
def workspace(two_nights, tmp_path):
    """A copy of that shop."""
    return Workspace.open(shutil.copytree(two_nights[0].root, tmp_path / "shop"))


@pytest.fixture
def outcome(two_nights):
    """The outcome of its second run."""
    return two_nights[1][-1]
