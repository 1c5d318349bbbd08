"""What /metrics shows. With several workers, counts are summed through files that they share."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from okaeri.app.service.schemas import Health

_COUNTS = CollectorRegistry()
_REQUESTS = Counter("okaeri_requests", "Requests answered.", ["route", "status"], registry=_COUNTS)
_SECONDS = Histogram(
    "okaeri_request_seconds",
    "Time to answer.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
    registry=_COUNTS,
)
EXPOSURES = Counter("okaeri_exposures", "Answers recorded for an A/B test.", registry=_COUNTS)
POSTED = Counter("okaeri_posted", "Events and searches acknowledged.", registry=_COUNTS)


def observe(route: str, status: int, seconds: float) -> None:
    count, time = _series(route, status)
    count.inc()
    time.observe(seconds)


@cache
def _series(route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, status), _SECONDS.labels(route)


class _Gauges:
    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterator[GaugeMetricFamily]:
        health = self._health
        yield GaugeMetricFamily("okaeri_problems", "Entries in /health.", len(health.problems))
        if health.version is not None:
            version = GaugeMetricFamily("okaeri_version", "What serves.", labels=["version"])
            version.add_metric([health.version], 1)
            yield version
            yield GaugeMetricFamily(
                "okaeri_version_age_seconds", "Time since its as-of date.", health.age_seconds
            )


def exposition(health: Health) -> bytes:
    shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    counts = MultiProcessCollector(None) if shared else _COUNTS
    return generate_latest(counts) + generate_latest(_Gauges(health))
