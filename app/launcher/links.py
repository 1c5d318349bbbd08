"""The addresses of a workspace that is up."""

from collections.abc import Mapping

TITLES = {"prefect": "Prefect UI", "mlflow": "MLflow UI", "api": "Service"}


def print_links(urls: Mapping[str, str]) -> None:
    for kind, title in TITLES.items():
        print(f"{title:<11}{urls[kind]}", flush=True)
