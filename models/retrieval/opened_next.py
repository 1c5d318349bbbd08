"""The items that others opened right after the user's latest ones."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from okaeri.models.core.ragged import Floats
from okaeri.models.core.reasons import Reason
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Scope, log_scale
from okaeri.models.retrieval.links import LinkRetriever, write_links

if TYPE_CHECKING:
    from okaeri.sql import Database


class OpenedNextRetriever(LinkRetriever):
    name = "opened_next"
    proposals = 15
    scopes = Scope.VISITOR | Scope.UNSEEN
    directions: ClassVar = {"opened_next": RISING}
    reason = Reason("opened next", "chosen after what you viewed last", "chosen by others after {}")
    reason_priority = 6

    @staticmethod
    def learn(past: Database, folder: Path) -> None:
        write_links(folder, past.run("retrieval/transitions"))

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        followed = log_scale(score)
        return {"opened_next": followed, "opened_next_lately": followed * candidates.in_visit}
