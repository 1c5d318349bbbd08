"""The simple methods that a model has to beat."""

from collections.abc import Sequence

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import Step
from okaeri.models.core.model import Model
from okaeri.models.core.ragged import Floats
from okaeri.models.retrieval.popular import popular_items
from okaeri.models.revisit.model import SeenFirst


class Popular(Model):
    name = "popular"
    description = "Last week's bestsellers, the same for everyone."
    baseline = True

    def steps(self) -> Sequence[Step]:
        return [popular_items]


class Recent(SeenFirst):
    name = "recent"
    description = "The visitor's own items, the latest first, and then related and popular ones."
    baseline = True

    def interest(self, batch: Batch) -> Floats:
        return 1 / batch.profile.rows["view_order"]


class Frequent(SeenFirst):
    name = "frequent"
    description = (
        "The visitor's own items, the most viewed first, and then related and popular ones."
    )
    baseline = True

    def interest(self, batch: Batch) -> Floats:
        return batch.profile.rows["views"].astype(float)
