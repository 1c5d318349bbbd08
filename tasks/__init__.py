"""The steps of a run, as plain functions. `okaeri.tasks.steps` makes them Prefect tasks."""
