"""Prefect flows: what runs, and in which order."""
