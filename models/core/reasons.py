"""Why an item is in a list."""

from enum import IntEnum


class Reason(IntEnum):
    SEEN = 0
    COVIEWED = 1
    OPENED_NEXT = 2
    NETWORK = 3
    SAME_QUERY = 4
    SIMILAR_QUERY = 5
    AREA = 6
    POPULAR = 7
    NEW = 8
    REQUESTED = 9

    @property
    def label(self) -> str:
        """The name of the step or source in reports."""
        return self.name.lower().replace("_", " ")


SENTENCES = {
    Reason.SEEN: "you viewed this before",
    Reason.COVIEWED: "often viewed together with items you viewed",
    Reason.OPENED_NEXT: "often opened after what you viewed last",
    Reason.NETWORK: "chosen by visitors like you",
    Reason.SAME_QUERY: "often opened after the same search",
    Reason.SIMILAR_QUERY: "often opened after similar searches",
    Reason.AREA: "popular in an area you searched",
    Reason.POPULAR: "popular this week",
    Reason.NEW: "new in the catalogue",
    Reason.REQUESTED: "one of the given candidates",
}
