"""Decides a run's dates, windows and models from the logs and the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

import pyarrow as pa

from okaeri.errors import InputError
from okaeri.events import CONVERSION, VIEW
from okaeri.models.core.variant import WITH_SEARCH, ModelVariant
from okaeri.models.neural.examples import MOST_EXAMPLES
from okaeri.models.objectives.base import Objective
from okaeri.models.ranking.blend import Blend
from okaeri.models.registry import FOR_YOU, MODELS, OBJECTIVES
from okaeri.plugins import load_plugins
from okaeri.settings import Settings
from okaeri.tasks.evaluation.results import Cut, Plan
from okaeri.tasks.features.past import DateRanges, open_past
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.cache import cached_rows
from okaeri.tasks.runtime.digests import digest
from okaeri.workspace import Workspace

OBSERVED_DAYS = 365
DEFAULT_HORIZON_DAYS = 7
ENOUGH_REQUESTS = 3_000
REQUESTS_A_USER = 30
ENOUGH_TARGETS = 50_000
TARGETS_AN_ITEM = 20
ENOUGH_ORDER_LINES = 1_000_000
BUSY_WEEK = 400_000
"""With this many views in a week, the networks are fitted weekly and only tuned each night."""
BASE_HISTORY_DAYS = 14
SAMPLED_VIEWS = 1_000_000, 15_000
"""The least that a sample of the users must hold: before the held-out days, and in them."""


@dataclass(frozen=True)
class _Days:
    """The rows of `days.sql`."""

    rows: list[dict[str, Any]]
    ignored: DateRanges

    @classmethod
    def of(cls, workspace: Workspace, logs: Logs, limit: date, ignored: DateRanges = ()) -> Self:
        def count() -> pa.Table:
            # No cookie is merged, so that a later login never changes an earlier day's checksum.
            with open_past(workspace, logs, limit, ignored, linked_before=date.min) as db:
                return db.run("days").to_arrow_table()

        files = [file and file.name for file in (*logs.events, *logs.searches, logs.links)]
        return cls(cached_rows(workspace, "days", (files, limit, ignored), count), ignored)

    @property
    def active(self) -> list[date]:
        return [row["day"] for row in self.rows if row["views"] or row["conversions"]]

    def total(self, column: str, since: date, until: date) -> int:
        return sum(row[column] for row in self.rows if since <= row["day"] < until)

    def before(self, until: date) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["day"] < until]


def plan_run(
    workspace: Workspace, logs: Logs, as_of: date | None = None, models: Sequence[str] | None = None
) -> Plan:
    """Choose the as-of date, the days held out for scoring, and what to train."""
    settings, source = workspace.settings, workspace.settings.source_names("events")
    load_plugins(settings)
    goal, names = _goal(settings), _models_to_train(models, settings)
    if as_of is None:
        today = workspace.now().date()
        as_of = max(
            (_after(day, 1) for day in _Days.of(workspace, logs, today).active), default=today
        )
    days = _Days.of(workspace, logs, as_of, _ignored_before(settings, as_of))
    active = [day for day in days.active if day >= _after(as_of, -OBSERVED_DAYS)]
    if not active:
        raise InputError(f"{source}: there are no events in the year before {as_of}.")

    span = (as_of - active[0]).days
    horizon = settings.horizon_days or max(1, min(DEFAULT_HORIZON_DAYS, span // 3))
    held_out = 1 if goal.streams else horizon
    if span < held_out + horizon + 1:
        raise InputError(
            f"{source}: the log is too short to split. It covers {span} day(s) "
            f"before {as_of}, and horizon_days = {horizon} needs {held_out + horizon + 1}."
        )
    notes = []
    if goal.streams:
        most = min(span // 3, span - horizon - 1)
        held_out = _days_with_enough_requests(workspace, logs, as_of, days.ignored, most)
        if held_out > 1:
            notes.append(f"One day has too few requests, so the last {held_out} days are scored.")

    trial, final = (
        _cut_with_base(settings, logs, days, day, active[0], horizon)
        for day in (_after(as_of, -held_out), as_of)
    )
    # Without a network or a ranker, the first fit hands nothing on, and is only there to be scored.
    if "neural" not in names and (one_user_in := _sampling(days, trial, as_of)) > 1:
        trial = trial.model_copy(update={"one_user_in": one_user_in})
        notes.append(f"The log is large, so the scores are from one user in {one_user_in}.")
    target_days = (as_of - final.targets_from).days
    if "neural" in names and target_days > settings.neural.event_days:
        notes.append(f"The log is thin, so the network learns from {target_days} days of views.")
    searched = all(days.total("searches", c.observed_from, c.encoder_until) for c in (trial, final))
    if "neural" in names and logs.searches and not searched:
        notes.append(
            f"No search is older than {trial.encoder_until}, so only the variants without search "
            'are trained. For a site\'s own search box, set search_timing = "live".'
        )
    variants = tuple(
        ModelVariant(name, variant)
        for name in names
        for variant in MODELS[name].variants
        if searched or variant != WITH_SEARCH
    )
    others = [one.name for one in OBJECTIVES.values() if one.placement != FOR_YOU]
    return Plan(
        goal=goal.name,
        trial=trial,
        final=final,
        model_variants=variants,
        default=_default(variants, settings, models),
        objectives=(goal.name, *(others if Blend.name in names else ())),
        notes=tuple(notes),
    )


def _days_with_enough_requests(
    workspace: Workspace, logs: Logs, as_of: date, ignored: DateRanges, most: int
) -> int:
    """How many days to hold out: one, doubled until they give enough requests or are `most`."""
    days = 1
    with open_past(workspace, logs, as_of, ignored, linked_before=date.min) as db:
        db.parameters["requests_a_user"] = REQUESTS_A_USER
        while days < most:
            [counted] = db.records("replay/request_count", since=_after(as_of, -days))
            if counted["requests"] >= ENOUGH_REQUESTS:
                break
            days = min(2 * days, most)
    return days


def _sampling(days: _Days, trial: Cut, as_of: date) -> int:
    """The largest n for which one user in n gives enough views to fit and to score on."""
    column = "views" if trial.view_event == VIEW.name else "conversions"
    views = days.total(column, trial.observed_from, trial.day), days.total(column, trial.day, as_of)
    return min(some // least for some, least in zip(views, SAMPLED_VIEWS, strict=True))


def _goal(settings: Settings) -> type[Objective]:
    goals = {name: one for name, one in OBJECTIVES.items() if one.placement == FOR_YOU}
    if settings.goal not in goals:
        raise InputError(
            f"goal: there is no goal {settings.goal!r}. Choose from {', '.join(goals)}."
        )
    return goals[settings.goal]


def _models_to_train(asked: Sequence[str] | None, settings: Settings) -> list[str]:
    """The models asked for, with those that they need and the baselines."""
    for name in (*(asked or ()), settings.model):
        if name not in MODELS:
            raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    wanted = {need for name in asked or MODELS for need in (name, *MODELS[name].needs)}
    return [name for name, model in MODELS.items() if name in wanted or model.baseline]


def _default(
    variants: Sequence[ModelVariant], settings: Settings, asked: Sequence[str] | None
) -> ModelVariant:
    """The model that the settings name. If it is not trained, the first that was asked for."""
    is_trained = not asked or settings.model in asked or not MODELS[settings.model].baseline
    order = [*[settings.model] * is_trained, *(asked or ()), settings.model]
    return next(one for name in order for one in variants if one.model == name)


def _ignored_before(settings: Settings, as_of: date) -> DateRanges:
    ranges: list[tuple[date, date]] = []
    for first, last in sorted(settings.ignore_dates):
        if ranges and first <= _after(ranges[-1][1], 1):
            first, last = ranges[-1][0], max(last, ranges.pop()[1])
        ranges.append((first, last))
    return tuple((first, min(last, _after(as_of, -1))) for first, last in ranges if first < as_of)


def _cut_with_base(
    settings: Settings, logs: Logs, days: _Days, day: date, first: date, horizon: int
) -> Cut:
    """The cut, with the last Monday's as its base if the log was busy by then."""
    cut, monday = _cut(settings, logs, days, day, first, horizon), _after(day, -day.weekday())
    base = _cut(settings, logs.without_attributes(), days, monday, first, horizon)
    targets = "views" if cut.view_event == VIEW.name else "conversions"
    is_searched = [
        days.total("searches", c.observed_from, c.encoder_until) > 0 for c in (base, cut)
    ]
    if (
        settings.neural.recipe == "paper"
        or days.total(targets, _after(monday, -7), monday) < BUSY_WEEK
        or base.view_event != cut.view_event
        or is_searched == [False, True]
    ):
        return cut
    observed_from = max(base.observed_from, _after(base.targets_from, -BASE_HISTORY_DAYS))
    base = base.model_copy(update={"observed_from": observed_from})
    encoder = base.model_dump(include={"encoder_until", "encoder_fingerprint"})
    return cut.model_copy(update={"base": base, **encoder})


def _cut(settings: Settings, logs: Logs, days: _Days, day: date, first: date, horizon: int) -> Cut:
    observed_from = _after(day, -OBSERVED_DAYS)
    has_views, has_orders = (
        days.total(n, observed_from, day) > 0 for n in ("views", "conversions")
    )
    frozen = logs.search_timing == "frozen" and bool(logs.searches)

    def searches_before(until: date) -> int:
        return days.total("searches", _after(until, -settings.neural.search_days), until)

    # A large catalogue needs more examples, which is worth the time where the network leads.
    items = days.total("new_items", date.min, day) if OBJECTIVES[settings.goal].streams else 0
    enough = min(max(ENOUGH_TARGETS, TARGETS_AN_ITEM * items), MOST_EXAMPLES)
    start = _after(day, -settings.neural.event_days)
    few_searches = searches_before(start) / 2
    while start > max(first, observed_from) and (
        days.total("views" if has_views else "conversions", start, day) < enough
    ):
        wider = max(start - (day - start), first, observed_from)
        if frozen and searches_before(wider) < few_searches:
            break
        start = wider
    encoder_until = _after(start, -start.weekday()) if frozen else day
    orders_from = _after(day, -1)
    while orders_from > max(first, observed_from) and (
        days.total("conversions" if has_orders else "views", orders_from, day) < ENOUGH_ORDER_LINES
    ):
        orders_from = _after(orders_from, -1)

    side_files = [file and file.name for file in (logs.items, logs.users)]
    return Cut(
        day=day,
        observed_from=observed_from,
        ignored=days.ignored,
        horizon_days=horizon,
        view_event=(VIEW if has_views else CONVERSION).name,
        order_event=(CONVERSION if has_orders else VIEW).name,
        orders_from=orders_from,
        targets_from=start,
        searches_from=_after(start, -settings.neural.search_days),
        searches_until=start if frozen else day,
        fingerprint=digest(days.before(day), side_files),
        encoder_until=encoder_until,
        encoder_fingerprint=digest(days.before(encoder_until)),
    )


def _after(day: date, days: int) -> date:
    return day + timedelta(days)
