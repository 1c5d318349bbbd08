"""The weights that a ranker starts from, and keeps where a log has little to teach.

`python -m benchmarks.priors` derives them: they are fitted to eight public logs together.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

FILE = Path(__file__).with_name("priors.json")
_UNMEASURED = 0.5


def prior_weights(
    objective: str, names: Iterable[str], directions: Mapping[str, int]
) -> dict[str, float]:
    """The weight of each feature. One that no log has measured follows its direction, if any."""
    measured = _measured().get(objective, {})
    return {name: measured.get(name, _UNMEASURED * directions.get(name, 0)) for name in names}


@cache
def _measured() -> dict[str, dict[str, float]]:
    return json.loads(FILE.read_bytes())
