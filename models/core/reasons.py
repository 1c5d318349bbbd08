"""Why an item is in a list. A retriever declares its own reason, and the shared ones are here."""

from dataclasses import dataclass, field

_DECLARED: list[Reason] = []


@dataclass(frozen=True)
class Reason:
    label: str
    """Its name in reports."""
    sentence: str
    sentence_with_item: str = ""
    """Used when one item is behind the reason. That item's title stands for `{}`."""
    code: int = field(init=False)
    """Stands for it in arrays. It is valid in this process alone, and is never stored."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "code", len(_DECLARED))
        _DECLARED.append(self)

    def text(self, title: str | None) -> str:
        """The words for a visitor, given the title of the item behind the reason, if any."""
        if title is None or not self.sentence_with_item:
            return self.sentence
        return self.sentence_with_item.replace("{}", title)


def reason_of(code: int) -> Reason:
    return _DECLARED[code]


SEEN = Reason("seen", "you viewed this before")
BOUGHT = Reason("bought", "you bought this before")
POPULAR = Reason("popular", "popular this week")
NEW = Reason("new", "new in the catalogue")
AVAILABLE = Reason("available", "also in the catalogue")
REQUESTED = Reason("requested", "one of the given candidates")
PINNED = Reason("pinned", "chosen by the site")
