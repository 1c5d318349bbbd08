"""How the HTTP service behaves."""

from typing import Annotated

from pydantic import Field

from okaeri.settings.section import Section
from okaeri.settings.sources import Place


class Service(Section):
    """`[service]`"""

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a key in `OKAERI_API_KEY`."""
    port: int = Field(8000, ge=1, le=65535)
    """The port to listen on."""
    workers: int = Field(1, ge=1, le=256)
    """Processes that answer requests. Each uses one core and holds the version in memory."""
    keep_days: int = Field(30, ge=1, le=3650)
    """Days that posted events, posted searches and recorded lists are kept."""
    database_url: Annotated[Place, Field(pattern=r"^postgres(ql)?://")] | None = None
    """A PostgreSQL database through which machines share posts, recorded lists and exposures."""
    picture_attribute: str | None = None
    """The item attribute that holds a picture's address. When set, the console shows pictures."""
