"""Checks the smoothing and the counting against figures that others have published.

python -m benchmarks.known_figures LOGS
"""

import sys
from datetime import date
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.commands import run
from benchmarks.services import OKAERI
from okaeri.settings import Settings
from okaeri.tasks.features.build import make_features
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.tasks.training.revisit import label_window
from okaeri.workspace import Workspace


def main(logs: Path) -> None:
    table = pd.read_csv(StringIO(run(*OKAERI, "smooth", logs / "revisit_table.csv")))
    close = (table.probability - table.published_probability).abs() <= 0.0015
    print(f"The paper's table: {close.sum()} of {len(table)} cells are within 0.0015.")

    with TemporaryDirectory() as scratch:
        settings = Settings(events={"path": str(logs / "shop/events.parquet")}, horizon_days=1)
        workspace = Workspace(Path(scratch), settings)
        read = ingest(workspace)
        features = make_features(workspace, read, plan_run(workspace, read).final)
        with features.open() as db:
            labels = label_window(db, date(2015, 7, 8), date(2015, 7, 9)).df()
    for cells in ("days > 0", "days == 1 and views == 1", "days == 1 and views == 2"):
        pairs = labels.query(cells)
        print(f"shop, {cells}: {pairs.revisited.sum():,} of {len(pairs):,} pairs were revisited.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
