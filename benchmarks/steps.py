"""One fit from Python, by the steps that the flow calls, for benchmarks/speed.py to time.

python -m benchmarks.steps WORKSPACE
"""

import sys
import time
from importlib import import_module

from okaeri.tasks.features.build import Features, make_features
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.tasks.training.network import fit_network, make_examples
from okaeri.workspace import Workspace


def read(workspace: Workspace) -> Features:
    logs = ingest(workspace)
    return make_features(workspace, logs, plan_run(workspace, logs).final)


def network(workspace: Workspace) -> None:
    """Prints the seconds from the file to the trained network. Like a peer's, without imports."""
    import_module("okaeri.models.neural.network_training")
    started = time.perf_counter()
    features = read(workspace)
    fit_network(features, make_examples(features), None, None)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    network(Workspace.open(sys.argv[1]))
