"""What a run planned and measured. Nothing here holds a user id or a query."""

from datetime import date

from pydantic import BaseModel

from okaeri.models.core.variant import ModelVariant
from okaeri.models.revisit.table import RevisitTable


class Record(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """An immutable result that can be stored as JSON."""


class Cut(Record, frozen=True):
    """The windows of one fit. It sees only what happened before `day`."""

    day: date
    observed_from: date
    ignored: tuple[tuple[date, date], ...] = ()
    """The first and last days of `ignore_dates`, up to the as-of date."""
    horizon_days: int
    view_event: str
    """What counts as a view: `conversion` in a log of purchases alone."""
    order_event: str
    """What makes an order: `view` in a log without purchases, where visits stand in."""
    orders_from: date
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
    one_user_in: int = 1
    """Above 1, the fit sees only a sample of the users, and is scored on those."""
    base: Cut | None = None
    """On a busy log: the Monday's fit, whose encoder is reused and whose networks are tuned."""


class Plan(Record, frozen=True):
    goal: str
    trial: Cut
    """The fit that is scored, on the days from its cut to the final one."""
    final: Cut
    """The fit that is published. Its day is the run's as-of date."""
    model_variants: tuple[ModelVariant, ...]
    """All that is trained and scored, baselines too, each model's default variant first."""
    default: ModelVariant
    objectives: tuple[str, ...]
    """The goal, and then the objectives of the other kinds of list if the blend is trained."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as why a window was widened."""

    def of(self, model: str) -> list[ModelVariant]:
        return [
            model_variant for model_variant in self.model_variants if model_variant.model == model
        ]


class Interval(Record, frozen=True):
    """An estimate and its 95% interval, bootstrapped over users."""

    value: float
    low: float
    high: float


class Score(Record, frozen=True):
    model_variant: ModelVariant
    baseline: bool
    primary_metric: Interval
    metrics: dict[str, float]
    """mrr, recall_at_1, recall_at_5, recall_at_20, hits_at_5, coverage (a share of the catalogue),
    and for a window goal the first paper's accuracy"""
    slices: dict[str, dict[str, float]]
    """For new, returning, seen, unseen and history_0 to 10: requests, mrr, recalls, hit rate."""
    slots: dict[str, float]
    """The share of the top five slots that each reason filled."""
    hits: dict[str, float]
    """The share of the top five's hits that each reason earned."""


class Difference(Record, frozen=True):
    """The primary metric of `first` minus that of `second`, paired by user."""

    first: ModelVariant
    second: ModelVariant
    interval: Interval
    segments: dict[str, Interval] = {}
    """The same for `new` and for `returning` visitors, where there are any."""


class SampleItem(Record, frozen=True):
    item_id: str
    title: str | None
    reason: str
    hit: bool = False
    """Whether the visitor went on to open or buy it."""


class Sample(Record, frozen=True):
    """One replayed request, and the default model's list for it."""

    segment: str
    """`new` or `returning`"""
    history: tuple[SampleItem, ...]
    """What the visitor did last, newest first. `reason` is `viewed`, `bought` or `in the cart`."""
    searched: bool
    items: tuple[SampleItem, ...]


class Evaluation(Record, frozen=True):
    primary_metric: str
    """`mrr` for the goal next, `hits_at_5` for window."""
    requests: int
    users: int
    scores: tuple[Score, ...]
    against_baseline: Difference
    """The default model against the best baseline."""
    against_popular: Difference | None = None
    """The default model against the bestsellers."""
    search_gains: tuple[Difference, ...]
    """With search against without, for each model that has both."""
    samples: tuple[Sample, ...]


class Curve(Record, frozen=True):
    """A loss after each epoch."""

    model_variant: ModelVariant
    name: str
    values: tuple[float, ...]


class BlendSummary(Record, frozen=True):
    """What each retriever gave to one variant of the blend."""

    model_variant: ModelVariant
    source_recall: dict[str, float]
    """The share of all targets that each retriever proposed."""
    source_unique: dict[str, float]
    """The share of all targets that no other retriever proposed."""


class ValidationResult(Record, frozen=True):
    """All that the fit with held-out days showed."""

    evaluation: Evaluation
    """Of `for-you`, by the objective that `goal` names."""
    placements: dict[str, Evaluation] = {}
    """Of each other learned kind of list, such as `similar`."""
    fallbacks: dict[str, str] = {}
    """For each kind of list that had too little to learn from, a sentence that says so."""
    live: Difference | None = None
    """What sending events during the day gains: the default model with them, minus without."""
    table: RevisitTable | None = None
    curves: tuple[Curve, ...] = ()
    epochs: dict[str, int] = {}
    """What early stopping found, by the name of the artifact."""
    blends: tuple[BlendSummary, ...] = ()
