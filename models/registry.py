"""Every model. One that is listed here is trained, scored, served and contract-tested."""

from okaeri.models.baselines import Frequent, Popular, Recent
from okaeri.models.core.model import Model
from okaeri.models.neural.model import Neural
from okaeri.models.ranking.blend import Blend
from okaeri.models.revisit.model import Revisit

MODELS: dict[str, type[Model]] = {
    model.name: model for model in (Blend, Revisit, Neural, Popular, Recent, Frequent)
}
