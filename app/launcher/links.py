"""The addresses of a workspace that is up."""

from collections.abc import Mapping

TITLES = {
    "prefect": "Prefect UI",
    "mlflow": "MLflow UI",
    "mlflow_runs": "  runs",
    "mlflow_registry": "  registry",
    "api": "Service",
}


def print_links(urls: Mapping[str, str]) -> None:
    """Print each address after its title."""
    print(
        *(f"{TITLES[kind]:<11}{urls[kind]}" for kind in TITLES if kind in urls),
        sep="\n",
        flush=True,
    )
