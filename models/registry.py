"""Every model, retriever, objective and kind of list. Nothing else in the code lists them."""

from typing import Any

from okaeri.models import baselines, placements
from okaeri.models.core.model import Model
from okaeri.models.neural.model import Neural
from okaeri.models.objectives import alternatives, basket, discover, repurchase, window
from okaeri.models.objectives.base import Objective
from okaeri.models.objectives.next import NextItem
from okaeri.models.placements import Placement
from okaeri.models.ranking.blend import Blend
from okaeri.models.retrieval import (
    actions,
    area,
    content,
    coviewed,
    ease,
    live,
    network,
    newcomers,
    opened_next,
    popular,
    queries,
    same_order,
    seen,
)
from okaeri.models.retrieval.base import Retriever
from okaeri.models.revisit.model import Revisit

MODELS: dict[str, type[Model]] = {}
RETRIEVERS: dict[str, type[Retriever]] = {}
OBJECTIVES: dict[str, type[Objective]] = {}
PLACEMENTS: dict[str, type[Placement]] = {}
FOR_YOU = placements.ForYou.name


def register[Registered: type[Model | Retriever | Objective | Placement]](
    added: Registered,
) -> Registered:
    """Add a class to its table, so that it is trained, scored and served. Also a decorator."""
    tables: dict[type, dict[str, Any]] = {
        Model: MODELS,
        Retriever: RETRIEVERS,
        Objective: OBJECTIVES,
        Placement: PLACEMENTS,
    }
    [table] = (table for base, table in tables.items() if issubclass(added, base))
    table[added.name] = added
    return added


def objective_of(placement: str) -> type[Objective] | None:
    """The first objective that trains this kind of list, or None if it needs no learning."""
    return next((one for one in OBJECTIVES.values() if one.placement == placement), None)


for _built_in in (
    Blend,
    Revisit,
    Neural,
    baselines.Popular,
    baselines.Recent,
    baselines.Frequent,
    seen.SeenRetriever,
    actions.ActionRetriever,
    coviewed.CoviewRetriever,
    opened_next.OpenedNextRetriever,
    network.NetworkRetriever,
    queries.SameQueryRetriever,
    queries.SimilarQueryRetriever,
    area.AreaRetriever,
    popular.PopularRetriever,
    newcomers.NewcomerRetriever,
    ease.EaseRetriever,
    same_order.SameOrderRetriever,
    content.ContentRetriever,
    live.LivePopularRetriever,
    live.LiveFirstRetriever,
    live.LiveNextRetriever,
    live.LiveQueryRetriever,
    NextItem,
    window.Window,
    alternatives.Alternatives,
    basket.Basket,
    discover.Discover,
    repurchase.Repurchase,
    placements.ForYou,
    placements.Similar,
    placements.BoughtTogether,
    placements.NewForYou,
    placements.BuyAgain,
    placements.RecentlyViewed,
    placements.Trending,
):
    register(_built_in)
