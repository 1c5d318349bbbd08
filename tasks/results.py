"""What a run planned and measured. Nothing here holds a user id or a query."""

from datetime import date

from pydantic import BaseModel

from okaeri.models.choice import Choice
from okaeri.models.revisit.table import RevisitTable
from okaeri.settings import Goal


class Record(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    pass


class Cut(Record, frozen=True):
    """The windows of one fit. It sees only what happened before `day`."""

    day: date
    observed_from: date
    horizon_days: int
    view_event: str
    """What counts as a view: `conversion` in a log of purchases alone."""
    targets_from: date
    """The network learns to predict the views from here to `day`."""
    searches_from: date
    searches_until: date
    """The first day whose searches the fit does not need: earlier than `day` when frozen."""
    fingerprint: str
    """Changes with any row before `day`, and with the items and users files."""
    encoder_until: date
    """The first day that the query encoder does not see: a Monday when frozen."""
    encoder_fingerprint: str


class Plan(Record, frozen=True):
    goal: Goal
    trial: Cut
    """The fit that is scored, on the days from its cut to the final one."""
    final: Cut
    """The fit that is published. Its day is the run's as-of date."""
    choices: tuple[Choice, ...]
    """All that is trained and scored, baselines too, each model's default variant first."""
    default: Choice
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as why a window was widened."""

    def of(self, model: str) -> list[Choice]:
        return [choice for choice in self.choices if choice.model == model]


class Interval(Record, frozen=True):
    """An estimate and its 95% interval, bootstrapped over users."""

    value: float
    low: float
    high: float


class Score(Record, frozen=True):
    choice: Choice
    baseline: bool
    headline: Interval
    metrics: dict[str, float]
    """mrr, recall_at_1, recall_at_5, recall_at_20, hits_at_5, coverage (a share of the catalogue),
    and for a window goal the first paper's accuracy"""
    slices: dict[str, dict[str, float]]
    """For history_0 to history_10, seen and unseen: requests, mrr and the recalls."""
    slots: dict[str, float]
    """The share of the top five slots that each step or source filled."""
    hits: dict[str, float]
    """The share of the top five's hits that each step or source earned."""


class Difference(Record, frozen=True):
    """The headline of `first` minus that of `second`, paired by user."""

    first: Choice
    second: Choice
    interval: Interval


class SampleItem(Record, frozen=True):
    item_id: str
    title: str | None
    reason: str


class Evaluation(Record, frozen=True):
    headline: str
    """`mrr` for the goal next, `hits_at_5` for window."""
    requests: int
    users: int
    scores: tuple[Score, ...]
    against_baseline: Difference
    """The default model against the best baseline."""
    search_gains: tuple[Difference, ...]
    """With search against without, for each model that has both."""
    samples: tuple[tuple[SampleItem, ...], ...]
    """A few of the default model's lists."""


class Curve(Record, frozen=True):
    """A loss after each epoch."""

    choice: Choice
    name: str
    values: tuple[float, ...]


class BlendSummary(Record, frozen=True):
    choice: Choice
    ranker: str
    """`weighted` or `boosted`, whichever was taken."""
    validation: dict[str, float]
    """The cross-fitted headline of each."""
    source_recall: dict[str, float]
    """The share of all targets that each source proposed."""
    source_unique: dict[str, float]
    """The share of all targets that no other source proposed."""


class Findings(Record, frozen=True):
    """All that the trial fit showed."""

    evaluation: Evaluation
    table: RevisitTable | None = None
    curves: tuple[Curve, ...] = ()
    epochs: dict[str, int] = {}
    """What early stopping found, by the name of the part."""
    blends: tuple[BlendSummary, ...] = ()
