"""Decides a run's dates, windows and models from the logs and the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

import pyarrow as pa

from okaeri.errors import InputError
from okaeri.models.core.variant import WITH_SEARCH, ModelVariant
from okaeri.models.registry import MODELS
from okaeri.settings import Goal, Settings
from okaeri.tasks.evaluation.results import Cut, Plan
from okaeri.tasks.features.past import open_past
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.cache import cached_rows
from okaeri.tasks.runtime.digests import digest
from okaeri.workspace import Workspace

OBSERVED_DAYS = 365
DEFAULT_HORIZON_DAYS = 7
ENOUGH_REQUESTS = 3_000
ENOUGH_TARGETS = 50_000


@dataclass(frozen=True)
class _Days:
    """The rows of `days.sql`."""

    rows: list[dict[str, Any]]

    @classmethod
    def of(cls, workspace: Workspace, logs: Logs, limit: date) -> Self:
        def count() -> pa.Table:
            with open_past(workspace, logs, limit) as db:
                return db.run("days").to_arrow_table()

        files = [file.name for file in (*logs.events, *logs.searches)]
        return cls(cached_rows(workspace, "days", (files, limit), count))

    def total(self, column: str, since: date, until: date) -> int:
        return sum(row[column] for row in self.rows if since <= row["day"] < until)

    def before(self, until: date) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["day"] < until]


def plan_run(
    workspace: Workspace, logs: Logs, as_of: date | None = None, models: Sequence[str] | None = None
) -> Plan:
    """Choose the as-of date, the days held out for scoring, and what to train."""
    settings, names = workspace.settings, _with_what_they_need(models)
    limit = as_of or workspace.now().date()
    days = _Days.of(workspace, logs, limit)
    active = [row["day"] for row in days.rows if row["views"] or row["conversions"]]
    if active and not as_of:
        as_of = _after(active[-1], 1)
    as_of = as_of or limit
    active = [day for day in active if day >= _after(as_of, -OBSERVED_DAYS)]
    if not active:
        raise InputError(f"{settings.events.path}: there are no events in the year before {as_of}.")

    span = (as_of - active[0]).days
    horizon = settings.horizon_days or max(1, min(DEFAULT_HORIZON_DAYS, span // 3))
    held_out = horizon if settings.goal == "window" else 1
    if span < held_out + horizon + 1:
        raise InputError(
            f"{settings.events.path}: the log is too short to split. It covers {span} day(s) "
            f"before {as_of}, and horizon_days = {horizon} needs {held_out + horizon + 1}."
        )
    notes = []
    if as_of < limit:
        notes.append(f"The log ends on {active[-1]}, so this run is for {as_of}, not for today.")
    if settings.goal == "next":
        most = min(span // 3, span - horizon - 1)
        while held_out < most and (
            days.total("instants", _after(as_of, -held_out), as_of) < ENOUGH_REQUESTS
        ):
            held_out = min(2 * held_out, most)
        if held_out > 1:
            notes.append(f"One day has too few requests, so the last {held_out} days are scored.")

    trial, final = (
        _cut(settings, logs, days, day, active[0], horizon)
        for day in (_after(as_of, -held_out), as_of)
    )
    target_days = (as_of - final.targets_from).days
    if "neural" in names and target_days > settings.neural.event_days:
        notes.append(f"The log is thin, so the network learns from {target_days} days of views.")
    searched = all(days.total("searches", c.observed_from, c.encoder_until) for c in (trial, final))
    if "neural" in names and logs.searches and not searched:
        notes.append(
            f"No search is older than {trial.encoder_until}, so only the variants without search "
            'are trained. For a site\'s own search box, set search_timing = "live".'
        )
    model_variants = tuple(
        ModelVariant(name, variant)
        for name in names
        for variant in MODELS[name].variants
        if searched or variant != WITH_SEARCH
    )
    return Plan(
        goal=settings.goal,
        trial=trial,
        final=final,
        model_variants=model_variants,
        default=_default(model_variants, settings.goal, models),
        notes=tuple(notes),
    )


def _with_what_they_need(asked: Sequence[str] | None) -> list[str]:
    for name in asked or ():
        if name not in MODELS:
            raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    wanted = {need for name in asked or MODELS for need in (name, *MODELS[name].needs)}
    return [name for name, model in MODELS.items() if name in wanted or model.baseline]


def _default(
    model_variants: Sequence[ModelVariant], goal: Goal, asked: Sequence[str] | None
) -> ModelVariant:
    preferred = ["blend", "revisit" if goal == "window" else "neural"]
    learned = [
        model_variant.model
        for model_variant in model_variants
        if not MODELS[model_variant.model].baseline
    ]
    order = [*preferred, *learned, *(asked or ())]
    return next(
        model_variant
        for name in order
        for model_variant in model_variants
        if model_variant.model == name
    )


def _cut(settings: Settings, logs: Logs, days: _Days, day: date, first: date, horizon: int) -> Cut:
    observed_from = _after(day, -OBSERVED_DAYS)
    has_views = days.total("views", observed_from, day) > 0
    frozen = settings.search_timing == "frozen" and bool(logs.searches)

    def searches_before(until: date) -> int:
        return days.total("searches", _after(until, -settings.neural.search_days), until)

    start = _after(day, -settings.neural.event_days)
    few_searches = searches_before(start) / 2
    while start > max(first, observed_from) and (
        days.total("views" if has_views else "conversions", start, day) < ENOUGH_TARGETS
    ):
        wider = max(start - (day - start), first, observed_from)
        if frozen and searches_before(wider) < few_searches:
            break
        start = wider

    encoder_until = _after(start, -start.weekday()) if frozen else day
    side_files = [file and file.name for file in (logs.items, logs.users)]
    return Cut(
        day=day,
        observed_from=observed_from,
        horizon_days=horizon,
        view_event="view" if has_views else "conversion",
        targets_from=start,
        searches_from=_after(start, -settings.neural.search_days),
        searches_until=start if frozen else day,
        fingerprint=digest(days.before(day), side_files),
        encoder_until=encoder_until,
        encoder_fingerprint=digest(days.before(encoder_until)),
    )


def _after(day: date, days: int) -> date:
    return day + timedelta(days)
