"""Made-up results of runs, backtests and A/B tests, with titles that are hard to show."""

from datetime import date, datetime, timedelta

from okaeri.models.core.variant import ModelVariant
from okaeri.models.revisit.table import RevisitTable
from okaeri.serving.ab_test import ABTest
from okaeri.settings import Settings
from okaeri.tasks.ab.page import page_values
from okaeri.tasks.ab.verdict import Day, Mark, Metric, Report
from okaeri.tasks.evaluation.backtest import Backtest
from okaeri.tasks.evaluation.results import (
    Curve,
    Cut,
    Difference,
    Evaluation,
    Interval,
    Plan,
    Sample,
    SampleItem,
    Score,
    ValidationResult,
)
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.release.outcome import Check, Outcome
from okaeri.tasks.report import render, write_report
from okaeri.workspace import Workspace

AS_OF = date(2024, 3, 1)
MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script> & $x^2$'
JAPANESE = (
    "Nike 【送料無料】エアズームペガサス四十一ランニングシューズ男女兼用軽量通気性抜群"
    "クッション性幅広甲高対応通勤通学ジョギングウォーキング初心者から上級者まで安心の一年保証"
    "ギフト包装対応全十二色展開在庫限りの特別価格でお届けする季節限定の記念モデル最終入荷分"
)
BLEND, BLIND = ModelVariant("blend", "with-search"), ModelVariant("blend", "without-search")
FREQUENT, POPULAR = ModelVariant("frequent", "default"), ModelVariant("popular", "default")
RATES = {BLEND: (0.09, 0.44), BLIND: (0.03, 0.44), FREQUENT: (0.02, 0.43), POPULAR: (0.02, 0.02)}
"""The hit rates for new and for returning visitors."""
REQUESTS_BY_HISTORY = (400, 300, 200, 200, 6, 4, 3, 100, 100, 100, 587)


def workspace_at(folder):
    return Workspace(folder, Settings.model_validate({"events": {"path": "events.csv"}}))


def around(value, margin=0.01):
    return Interval(value=value, low=value - margin, high=value + margin)


def metrics(rate, **more):
    recalls = {"recall_at_1": rate / 3, "recall_at_5": rate, "recall_at_20": 1.5 * rate}
    return {"mrr": rate / 2, **recalls, "hit_rate_at_5": rate, **more}


def evaluation(rates=RATES, requests=2000, new_requests=400):
    overall = {name: 0.2 * new + 0.8 * returning for name, (new, returning) in rates.items()}

    def score(name):
        new, returning = rates[name]
        slices = {
            f"history_{length}": metrics(returning if length else new, requests=count)
            for length, count in enumerate(REQUESTS_BY_HISTORY)
        }
        slices["new"] = metrics(new, requests=new_requests)
        slices["returning"] = metrics(returning, requests=requests - new_requests)
        return Score(
            model_variant=name,
            baseline=name in (FREQUENT, POPULAR),
            primary_metric=around(overall[name] / 2),
            metrics=metrics(overall[name], coverage=0.6),
            slices=slices,
            slots={"seen": 0.6, "popular": 0.4},
            hits={"seen": 0.9, "popular": 0.1},
        )

    def against(other):
        pairs = zip(("new", "returning"), rates[BLEND], rates[other], strict=True)
        return Difference(
            first=BLEND,
            second=other,
            interval=around((overall[BLEND] - overall[other]) / 2, 0.02),
            segments={name: around((ours - theirs) / 2) for name, ours, theirs in pairs},
        )

    items = [
        SampleItem(item_id=f"b{n}", title=title, reason="popular this week", hit=n == 1)
        for n, title in enumerate([MARKUP, JAPANESE, "W" * 80, None])
    ]
    history = [SampleItem(item_id="b9", title="A Year of Bread", reason="bought")]
    return Evaluation(
        primary_metric="mrr",
        requests=requests,
        users=requests // 3,
        scores=[score(name) for name in rates],
        against_baseline=against(FREQUENT),
        against_popular=against(POPULAR),
        search_gains=[against(BLIND)] if BLIND in rates else [],
        samples=[
            Sample(segment="new", history=(), searched=True, items=items),
            Sample(segment="returning", history=history, searched=False, items=items[::-1]),
        ],
    )


def validation():
    chances = [[0.4 * (row + 1) / 3 / (column + 1) for column in range(14)] for row in range(3)]
    features = ("views", "sessions", "dwell", "view_order", "session_order", "days")
    table = RevisitTable(
        frequency="views",
        recency="days",
        frequency_edges=(1, 2, 3),
        recency_edges=tuple(n * n for n in range(1, 15)),
        samples=[[12_000] * 14] * 3,
        revisits=[[round(12_000 * chance) for chance in row] for row in chances],
        probabilities={"raw": chances, "smoothed": chances},
        gain_ratios=dict.fromkeys(features, 0.02),
        correlations={name: dict.fromkeys(features, 0.3) | {name: 1} for name in features},
        pinned=(),
    )
    return ValidationResult(
        evaluation=evaluation(),
        placements={"similar": evaluation(RATES | {BLEND: (0.01, 0.21)}, new_requests=13)},
        fallbacks={"bought-together": "Too few orders hold two items, so it is not scored."},
        live=Difference(first=BLEND, second=BLEND, interval=around(0.037)),
        table=table,
        curves=[Curve(model_variant=BLEND, name="training_loss", values=(5, 4, float("nan"), 3))],
    )


def outcome(model_variants=tuple(RATES), **changes):
    days = {name: AS_OF for name, field in Cut.model_fields.items() if field.annotation is date}
    facts = {"view_event": "view", "order_event": "conversion"}
    cut = Cut(**days, **facts, horizon_days=7, fingerprint="f00d", encoder_fingerprint="f00d")
    plan = Plan(
        goal="next",
        trial=cut,
        final=cut,
        model_variants=model_variants,
        default=BLEND,
        objectives=["next"],
        notes=["One day has too few requests, so the last 4 days are scored."],
    )
    check = Check(subject="events", passed=True, finding=f"The page {MARKUP} has its events.")
    usual = {"result": "published", "version": f"{AS_OF}.1", "validation": validation()}
    return Outcome(as_of=AS_OF, plan=plan, checks=[check], **usual | changes)


def refusal():
    reasons = ["The events of 2024-02-29 are missing."]
    return outcome(result="refused", version=None, validation=None, reasons=reasons)


def run_report(workspace, result):
    events = {"rows": 52_000, "users": 900, "items": 150, "skipped": {"without a time": 3}}
    span = {"first": "2024-01-01 00:03:10", "last": "2024-02-29 23:58:41"}
    return write_report(workspace, Logs(events=(), summary={"events": events | span}), result)


def backtest():
    """Seven dates in a row. The default is a little behind on six, and one has 17 requests."""
    days = [AS_OF + timedelta(number) for number in range(7)]
    evaluations = {
        day: evaluation(RATES | {BLEND: (0.02, 0.40 + n / 250)}) for n, day in enumerate(days)
    }
    evaluations[days[0]] = evaluation(RATES | {BLEND: (0.02, 0.6)}, requests=17, new_requests=3)
    return Backtest(
        evaluations=evaluations,
        skipped={AS_OF - timedelta(1): "The log is too short to split."},
        scored_from={day: day - timedelta(8) for day in days},
    )


def ab_report():
    """A test whose lift is +35% on its first day, and then settles near +5%."""
    test = ABTest(
        number=1,
        control=POPULAR,
        treatment=BLEND,
        share=1,
        salt="salt",
        primary="buyers",
        started_at=datetime(2024, 3, 1, 9),
        days=14,
    )

    def estimate(lift, margin):
        bounds = {"low": lift - margin, "high": lift + margin}
        return {"control": 0.08, "treatment": 0.08 * (1 + lift), "lift": lift, **bounds}

    lifts = [0.35, 0.12, 0.02, 0.06, 0.04, 0.055, 0.05, 0.05]
    return Report(
        verdict="better",
        summary="blend:with-search is better than popular: +5.0% (+1.0% to +9.0%).",
        test=test,
        finished=False,
        users={"control": 21_040, "treatment": 20_977},
        users_waiting=12,
        sample_ratio_mismatch=False,
        sample_ratio_p=0.7,
        clicks="click events",
        metrics=[
            Metric(metric="buyers", slice="all", p=None, **estimate(0.05, 0.04)),
            Metric(metric="ctr", slice=MARKUP, p=0.0001, **estimate(0.2, 0.03)),
            Metric(metric="ctr", slice=JAPANESE, p=0.4, **estimate(-0.02, 0.05)),
        ],
        days=[
            Day(day=AS_OF + timedelta(n), users=5000 * n, **estimate(lift, 0.32 / (n + 1)))
            for n, lift in enumerate(lifts)
        ],
        marks=[Mark(day=AS_OF + timedelta(3), kind="rolled back")],
    )


def ab_page(workspace):
    return render(workspace, "report", **page_values(ab_report()))
