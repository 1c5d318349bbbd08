import os

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side; threads that spin while they wait would only slow each other down.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A Workspace that serves every model. Copy it before you change it."""
    from tests.sites import published_bookshop

    return published_bookshop(tmp_path_factory.mktemp("bookshop"))
