"""How the night run behaves."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from okaeri.settings.section import Section
from okaeri.settings.sources import Place


def _known_schedule(cron: str) -> str:
    # Prefect parses schedules with this library too, but takes no random (R) or hashed (H) field.
    from croniter import CroniterError, croniter

    fields = cron.upper().split()
    with suppress(CroniterError):
        if len(fields) == 5 and not any(re.match(r"[RH]\b", field) for field in fields):
            croniter(cron, datetime.now()).get_next()
            return cron
    raise ValueError(
        f"{cron!r} is not a cron schedule; `30 4 * * *` is 04:30 every day, "
        "and `0 3 * * L5` is 03:00 on the last Friday of a month"
    )


def _is_url(url: SecretStr) -> SecretStr:
    if not re.match(r"\w+://\S", url.get_secret_value()):
        raise ValueError("write an address such as https://example.com/hook or mailto://...")
    return url


Port = Annotated[int, Field(ge=1, le=65_535)]


class Operations(Section):
    """`[operations]`"""

    schedule: Annotated[str, AfterValidator(_known_schedule)] = "0 3 * * *"
    """When `okaeri up` retrains: a cron schedule in the workspace's time zone."""
    wait_hours: float = Field(6, ge=0, le=48)
    """How long a scheduled run waits for a late export before it trains on what is there."""
    alert_url: Annotated[SecretStr, AfterValidator(_is_url)] | None = None
    """Is told of each refused or failed run, and of a stale log: a webhook or an Apprise URL."""
    min_day_share: float = Field(0.4, ge=0, le=1)
    """A day is not whole if it has less than this share of that weekday's usual rows."""
    keep_versions: int = Field(7, ge=2)
    """How many of the newest versions are kept, besides any that is in use."""
    versions_url: Annotated[Place, Field(pattern=r"^\w+://.")] | None = None
    """Where the serving version is published for other machines, such as `s3://bucket/okaeri`."""
    name: str | None = Field(None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")
    """Names the Prefect flow, the MLflow experiment and the registered model. When unset:
    `okaeri`, and on a team's server `okaeri-` and the name of the workspace's folder."""
    dask_scheduler: str | None = Field(None, pattern=r"^(tcp|tls)://\S+:\d+$")
    """Such as `tcp://10.0.0.5:8786`. When set, the work for each user is done on that cluster."""
    prefect_port: Port | None = None
    """For the Prefect UI. When unset: the one used last, at first 4200, or else any free one."""
    mlflow_port: Port | None = None
    """For the MLflow UI. When unset: the one used last, at first 5000, or else any free one."""
