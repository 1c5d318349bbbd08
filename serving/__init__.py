"""From a request to its list, for every interface. It needs no Prefect, MLflow or torch."""
