"""One fit from Python, by the steps that the flow calls, for benchmarks/speed.py to time.

python -m benchmarks.steps table|network WORKSPACE
"""

import sys
import time
from functools import partial
from importlib import import_module

from okaeri.models.choice import Choice
from okaeri.models.reasons import Reason
from okaeri.models.recommender import Recommender
from okaeri.tasks.features import Features, make_features
from okaeri.tasks.ingest import ingest
from okaeri.tasks.network import fit_network, make_examples
from okaeri.tasks.plan import plan_run
from okaeri.tasks.revisit import count_revisits, smooth_counts
from okaeri.tasks.spread import spread
from okaeri.workspace import Workspace


def read(workspace: Workspace) -> Features:
    logs = ingest(workspace)
    return make_features(workspace, logs, plan_run(workspace, logs).final)


def table(workspace: Workspace) -> None:
    """Read, fit the table, and list every user's top five. Timed from outside."""
    features, choice = read(workspace), Choice("revisit", "smoothed")
    fitted = smooth_counts(workspace, count_revisits(features))
    models = Recommender({"state": features.state_folder, "revisit": fitted}, [choice], choice)
    batches = models.user_batches(5, choice)
    lists = spread(workspace, partial(models.recommend_users, k=5, choice=choice), batches)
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
