"""How the night run behaves."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from okaeri.settings.section import Section


def _known_schedule(cron: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        CronSim(cron, datetime.now())
        if len(cron.split()) == 5:
            return cron
    except CronSimError:
        pass
    raise ValueError(f"{cron!r} is not a cron schedule; `30 4 * * *` is 04:30 every day")


Port = Annotated[int, Field(ge=1, le=65_535)]


class Operations(Section):
    """`[operations]`"""

    schedule: Annotated[str, AfterValidator(_known_schedule)] = "0 3 * * *"
    """When `okaeri up` retrains: a cron schedule in the workspace's time zone."""
    wait_hours: float = Field(6, ge=0, le=48)
    """How long a scheduled run waits for a late export before the gate refuses it."""
    min_day_share: float = Field(0.4, ge=0, le=1)
    """The gate refuses a last day with less than this share of that weekday's usual rows."""
    keep_versions: int = Field(7, ge=2)
    """How many of the newest versions are kept, besides any that is in use."""
    name: str | None = Field(None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")
    """Names the Prefect flow, the MLflow experiment and the registered model. When unset:
    `okaeri`, and on a team's server `okaeri-` and the name of the workspace's folder."""
    dask_scheduler: str | None = Field(None, pattern=r"^(tcp|tls)://\S+:\d+$")
    """Such as `tcp://10.0.0.5:8786`. When set, the work for each user is done on that cluster."""
    prefect_port: Port | None = None
    """For the Prefect UI. When unset: the one used last, at first 4200, or else any free one."""
    mlflow_port: Port | None = None
    """For the MLflow UI. When unset: the one used last, at first 5000, or else any free one."""
