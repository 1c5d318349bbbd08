"""Starts and stops the servers: Prefect, MLflow, the deployments' runner and the service."""
