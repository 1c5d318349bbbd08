"""One fit from Python, by the steps that the flow calls, for benchmarks/speed.py to time.

python -m benchmarks.steps table|network WORKSPACE
"""

import sys
import time
from functools import partial
from importlib import import_module

from okaeri.models.core.reasons import Reason
from okaeri.models.core.variant import ModelVariant
from okaeri.models.recommender import Recommender
from okaeri.tasks.features.build import Features, make_features
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.tasks.runtime.parallel import parallel_map
from okaeri.tasks.training.network import fit_network, make_examples
from okaeri.tasks.training.revisit import count_revisits, smooth_counts
from okaeri.workspace import Workspace


def read(workspace: Workspace) -> Features:
    logs = ingest(workspace)
    return make_features(workspace, logs, plan_run(workspace, logs).final)


def table(workspace: Workspace) -> None:
    """Read, fit the table, and list every user's top five. Timed from outside."""
    features, model_variant = read(workspace), ModelVariant("revisit", "smoothed")
    fitted = smooth_counts(workspace, count_revisits(features))
    models = Recommender(
        {"state": features.state_folder, "revisit": fitted}, [model_variant], model_variant
    )
    batches = models.user_batches(5, model_variant)
    lists = parallel_map(
        workspace, partial(models.recommend_users, k=5, model_variant=model_variant), batches
    )
    print(sum((answers.reason == Reason.SEEN).sum() for answers in lists))


def network(workspace: Workspace) -> None:
    """Prints the seconds from the file to the trained network. Like a peer's, without imports."""
    import_module("okaeri.models.neural.network_training")
    started = time.perf_counter()
    features = read(workspace)
    fit_network(features, make_examples(features), None, None)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    {"table": table, "network": network}[sys.argv[1]](Workspace.open(sys.argv[2]))
