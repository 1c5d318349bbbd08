"""Shows a list and the rules that shaped it, with no exposure and no record."""

from dataclasses import replace
from typing import Any, NamedTuple

from okaeri.models.core import reasons
from okaeri.models.core.request import Request
from okaeri.serving.reloading import Snapshot
from okaeri.serving.rule_tables import Placement
from okaeri.serving.rules import Rules
from okaeri.serving.service import RecommendationService


class Preview(NamedTuple):
    items: list[dict[str, Any]]
    """As over HTTP, and each with `rule`: `pinned`, `boosted`, `lowered` or None."""
    left_out: list[tuple[str, str]]
    """Each item that the list would have had without its rules, and the rule that removed it."""
    request: Request
    """The request as the models saw it, with the visitor's posted events and searches."""


def preview(
    service: RecommendationService, snapshot: Snapshot, request: Request, variant: str | None = None
) -> Preview:
    """The list that a visitor outside any A/B test would get now."""
    request, rules = service.check(snapshot, request), snapshot.rules(request.placement)
    catalogue = snapshot.models.catalogue

    def items_under(rules: Rules) -> list[dict[str, Any]]:
        ruled = replace(snapshot, placements={request.placement: rules}, test=None)
        return service.answer(ruled, [request], variant=variant, waiting=True).lists[0]

    def under(**placement: Any) -> list[dict[str, Any]]:
        tables = [Placement(**placement)]
        return items_under(
            Rules(rules.kind, tables, catalogue, service.workspace.settings.timezone)
        )

    items, plain = items_under(rules), under()
    unbought = under(exclude_bought_days=rules.bought_days) if rules.bought_days else plain

    def number(item: dict[str, Any]) -> int:
        return catalogue.numbers.get(item["item_id"], catalogue.size)

    def weight(item: dict[str, Any]) -> float:
        return 1 if rules.weights is None else rules.weights[number(item)]

    def cause(item: dict[str, Any]) -> str:
        for name, passes in rules.filters.items():
            if not passes[number(item)]:
                return name
        if item["item_id"] not in _ids(unbought):
            return f"exclude_bought_days = {rules.bought_days}"
        listed = [number(other) for other in items]
        return rules.caps.filled_by(listed, number(item)) or "a pin or a boost took its place"

    for item in items:
        moved = "boosted" if weight(item) > 1 else "lowered" if weight(item) < 1 else None
        item["rule"] = "pinned" if item["reason"] == reasons.PINNED.sentence else moved
    left_out = [
        (item["item_id"], cause(item)) for item in plain if item["item_id"] not in _ids(items)
    ]
    return Preview(items, left_out, service.complete(snapshot, [request])[0][0])


def _ids(items: list[dict[str, Any]]) -> set[str]:
    return {item["item_id"] for item in items}
