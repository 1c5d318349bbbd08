"""What a model has to beat."""

from collections.abc import Sequence

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import Step
from okaeri.models.core.model import Model
from okaeri.models.core.ragged import Floats
from okaeri.models.retrieval import sources
from okaeri.models.revisit.model import SeenFirst


class Popular(Model):
    name = "popular"
    baseline = True

    def steps(self) -> Sequence[Step]:
        return [sources.popular]


class Recent(SeenFirst):
    name = "recent"
    baseline = True

    def interest(self, batch: Batch) -> Floats:
        return 1 / batch.profile.rows["view_order"]


class Frequent(SeenFirst):
    name = "frequent"
    baseline = True

    def interest(self, batch: Batch) -> Floats:
        return batch.profile.rows["views"].astype(float)
