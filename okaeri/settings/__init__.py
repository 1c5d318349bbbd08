"""The contents of `okaeri.toml`."""

from typing import Literal, Self

from pydantic import Field, TypeAdapter, field_validator, model_validator

from okaeri.settings.models import Neural, Revisit
from okaeri.settings.operations import Operations
from okaeri.settings.section import DateRange, Section, TimeZone
from okaeri.settings.service import Service
from okaeri.settings.sources import Source

SearchTiming = Literal["frozen", "live"]
_EVENT_SETTINGS = ("event", "event_names", "item_map")
_UNUSED_SETTINGS = {
    "searches": _EVENT_SETTINGS,
    "items": _EVENT_SETTINGS,
    "users": (*_EVENT_SETTINGS, "timezone", "date_order"),
}


class Settings(Section):
    """The top of the file."""

    timezone: TimeZone = "UTC"
    """Where midnight falls, and the zone of times that name none."""
    goal: str = "next"
    """`next`: the item opened next. `window`: the items a user comes back to."""
    model: str = "blend"
    """The model that serves, such as `revisit`. A run that lacks it is kept back."""
    plugins: tuple[str, ...] = ()
    """Modules that register your own models, retrievers or objectives."""
    ignore_dates: tuple[DateRange, ...] = ()
    """Days to keep out of learning, such as `["2026-11-23..2026-11-30", "2026-12-24"]`."""
    horizon_days: int | None = Field(None, ge=1, le=120)
    """Days within which coming back counts. When unset: 7, or less on a short log."""
    search_timing: SearchTiming | None = None
    """`live` for a site's own search box, `frozen` for a search log from elsewhere. When unset:
    `live` if a fifth of the searches are followed by that user's view within five minutes."""
    areas: tuple[str, ...] = ()
    """Columns that searches and items share, narrowest first, such as `["station", "city"]`."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same files, settings, date and seed give the same lists."""
    memory_limit: str | None = Field(None, pattern=r"^\d+(\.\d+)? ?[KMGT]i?B$")
    """What DuckDB may hold before it spills to disk, such as `4GB`. When unset: 80% of memory."""

    events: Source | tuple[Source, ...] = ()
    searches: Source | None = None
    items: Source | None = None
    users: Source | None = None

    revisit: Revisit = Field(default_factory=Revisit)
    neural: Neural = Field(default_factory=Neural)
    operations: Operations = Field(default_factory=Operations)
    service: Service = Field(default_factory=Service)

    @field_validator("events", mode="before")
    @classmethod
    def _one_or_several(cls, given: object) -> Source | tuple[Source, ...]:
        """Validate here, so that a fault is named as `events.path` or `events.2.path`."""
        if not isinstance(given, list | tuple) or not given:
            return Source.model_validate(given)
        numbered = TypeAdapter(dict[int, Source]).validate_python(dict(enumerate(given, 1)))
        return tuple(numbered.values())

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        for kind, unused in _UNUSED_SETTINGS.items():
            for source in self.sources(kind):
                for name in (name for name in unused if getattr(source, name)):
                    raise ValueError(f"{kind}.{name}: this setting has no meaning for {kind}")
        for source in self.sources("events"):
            if source.item_map and not (source.item_map.path or self.items):
                raise ValueError("events.item_map: give it a path, or add [items]")
        return self

    @model_validator(mode="after")
    def _has_events(self) -> Self:
        if not self.events and not self.operations.versions_url:
            raise ValueError("events: Field required")
        return self

    @property
    def is_shared(self) -> bool:
        """Whether the workspace exchanges anything with other machines."""
        return bool(self.operations.versions_url or self.service.database_url)

    def sources(self, kind: str) -> tuple[Source, ...]:
        """The sources of `events`, `searches`, `items` or `users`. Only events may have several."""
        given = getattr(self, kind)
        return given if isinstance(given, tuple) else (given,) if given else ()

    def source_names(self, kind: str) -> str:
        """The sources of this kind as a message names them, such as `views/, orders.csv`."""
        return ", ".join(source.name(kind) for source in self.sources(kind))

    def is_missing(self, cell: str) -> bool:
        """Whether a cell or a posted id stands for no value, as `NULL` and `(not set)` do."""
        cell = cell.strip()
        sources = self.sources("events") or [Source.model_construct()]
        return not cell or any(cell in source.missing for source in sources)
