"""The peers' side of benchmarks/speed.py. Runs in the peers' own environment.

python benchmarks/peers/timed.py rfscorer|als PATH
"""

import sys
import time

import numpy as np
import pandas as pd
from answer import counts


def rfscorer(events_folder: str) -> None:
    """Read, fit on the last week, and keep every user's top five. Timed from outside."""
    from rfscorer import RecencyFrequencyScorer

    names = {"user_id": "user", "item_id": "item", "timestamp": "datetime"}
    log = pd.read_parquet(events_folder, columns=list(names)).rename(columns=names)
    observed = log.datetime < log.datetime.max().normalize() - pd.Timedelta(days=6)
    scorer = RecencyFrequencyScorer()
    scorer.fit(log[observed], log[~observed])
    scorer.optimize(kind="mono")
    rows = scorer.transform(log, kind="mono")
    print(len(rows[rows.order <= 5]))


def als(events_file: str) -> None:
    """Prints the seconds that the top ten of every user take, three times over."""
    from implicit.als import AlternatingLeastSquares

    events = pd.read_parquet(events_file)
    item, item_ids = pd.factorize(events.item_id)
    seen = counts(pd.factorize(events.user_id)[0], item, len(item_ids))
    model = AlternatingLeastSquares(factors=64, alpha=20, iterations=2)
    model.fit(seen, show_progress=False)
    for _ in range(3):
        started = time.perf_counter()
        model.recommend(np.arange(seen.shape[0]), seen, N=10, filter_already_liked_items=False)
        print(time.perf_counter() - started)


if __name__ == "__main__":
    {"rfscorer": rfscorer, "als": als}[sys.argv[1]](sys.argv[2])
