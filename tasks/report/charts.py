"""The arithmetic of the report's charts. The templates draw them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from okaeri.models.core.variant import WITH_SEARCH, WITHOUT_SEARCH
from okaeri.tasks.evaluation.backtest import Backtest
from okaeri.tasks.evaluation.results import Curve, Evaluation, Score

HISTORY = "history_"
MOST_LABELS = 12


@dataclass(frozen=True)
class Axis:
    """From zero to a round number."""

    ticks: tuple[float, ...]

    def share(self, value: float) -> float:
        return min(1, max(0, value / self.ticks[-1])) if math.isfinite(value) else 0


@dataclass(frozen=True)
class Line:
    name: str
    values: Sequence[float | None]
    colour: int
    dashed: bool = False


@dataclass(frozen=True)
class LineChart:
    labels: Sequence[str]
    lines: Sequence[Line]

    @property
    def axis(self) -> Axis:
        return axis(value for line in self.lines for value in line.values if value is not None)

    @property
    def label_every(self) -> int:
        return math.ceil(len(self.labels) / MOST_LABELS)


def axis(values: Iterable[float]) -> Axis:
    top = max(filter(math.isfinite, values), default=0)
    top = top if top > 0 else 1
    power = 10.0 ** math.floor(math.log10(top / 5))
    step = next(size * power for size in (1, 2, 5, 10, 20) if size * power * 5 >= top)
    return Axis(tuple(round(step * n, 10) for n in range(math.ceil(top / step) + 1)))


def featured(evaluation: Evaluation) -> list[Score]:
    """The default model, each pair with and without search, and the best baseline."""
    versus = evaluation.against_baseline
    pairs = [
        model_variant
        for gain in evaluation.search_gains
        for model_variant in (gain.first, gain.second)
    ]
    by_choice = {score.model_variant: score for score in evaluation.scores}
    return [
        by_choice[model_variant]
        for model_variant in dict.fromkeys([versus.first, *pairs, versus.second])
    ]


def history_lengths(score: Score) -> list[str]:
    return [name for name in score.slices if name.startswith(HISTORY)]


def by_history(evaluation: Evaluation, metric: str) -> LineChart:
    scores = featured(evaluation)
    lengths = history_lengths(scores[0])
    values = {str(s.model_variant): [s.slices[name][metric] for name in lengths] for s in scores}
    return LineChart([name.removeprefix(HISTORY) for name in lengths], _lines(values))


def over_time(backtest: Backtest) -> LineChart:
    days = list(backtest.evaluations)
    values = {name: [one.get(day) for day in days] for name, one in backtest.series().items()}
    return LineChart([f"{day:%m-%d}" for day in days], _lines(values))


def losses(curves: Sequence[Curve]) -> dict[str, LineChart]:
    """A chart for each kind of loss."""
    charts = {}
    for name in dict.fromkeys(curve.name for curve in curves):
        values = {str(curve.model_variant): curve.values for curve in curves if curve.name == name}
        epochs = [str(n + 1) for n in range(max(map(len, values.values())))]
        charts[name] = LineChart(epochs, _lines(values))
    return charts


def cell_labels(edges: Sequence[int]) -> list[str]:
    spans = pairwise(edges)
    inner = [str(start) if end == start + 1 else f"{start}–{end - 1}" for start, end in spans]
    return [*inner, f"{edges[-1]}+"]


def shade(probability: float, top: float) -> float:
    """From 0 to 1. The root keeps the many small cells apart."""
    return math.sqrt(min(1, max(0, probability) / top)) if top > 0 else 0


def short(count: int) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if count >= size * 0.9995:
            return f"{count / size:.{1 if count < 9.95 * size else 0}f}{suffix}"
    return str(count)


def _lines(values: Mapping[str, Sequence[float | None]]) -> list[Line]:
    """A model's line without search is the dashed twin of its line with."""
    twins = {name: name.replace(WITHOUT_SEARCH, WITH_SEARCH) for name in values}
    colours = list(dict.fromkeys(twins.values()))
    return [
        Line(name, series, colours.index(twins[name]), dashed=twins[name] != name)
        for name, series in values.items()
    ]
