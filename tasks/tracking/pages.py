"""The addresses of pages in MLflow's UI."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode


@dataclass(frozen=True)
class Pages:
    """The pages of one experiment, in the UI at the address `ui`."""

    ui: str
    experiment: str

    def runs(self) -> str:
        return self._page(f"experiments/{self.experiment}/runs")

    def run(self, run_id: str) -> str:
        return self._page(f"experiments/{self.experiment}/runs/{run_id}")

    def registry(self) -> str:
        return self._page("models")

    def artifact(self, run_id: str, name: str) -> str:
        return self._page(f"experiments/{self.experiment}/runs/{run_id}/artifacts/{name}")

    def comparison(self, run_ids: Sequence[str]) -> str:
        return self._page("compare-runs", runs=list(run_ids), experiments=[self.experiment])

    def plot(self, run_ids: Sequence[str], metrics: Sequence[str]) -> str:
        """Return the page that draws some metrics of some runs in one chart, by date."""
        return self._page(
            "metric",
            runs=list(run_ids),
            metric=json.dumps(metrics[0]),
            experiments=[self.experiment],
            plot_metric_keys=list(metrics),
            x_axis="wall",
            show_point="true",
        )

    def _page(self, path: str, **fields: str | list[str]) -> str:
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in fields.items()}
        # Without this, the UI shows its pages about traces.
        texts["workflowType"] = "machine_learning"
        return f"{self.ui}/#/{path}?{urlencode(texts, quote_via=quote)}"
