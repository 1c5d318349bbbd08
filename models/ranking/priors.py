"""What the ranker believes before it has seen a site's requests."""

from okaeri.settings import Goal

_OF_SEARCHES = {
    "same_query": 0.2,
    "same_query_lately": 0.3,
    "similar_query_lately": 0.2,
    "area": 0.5,
}

PRIORS: dict[Goal, dict[str, float]] = {
    "window": {
        "seen": 1.7,
        "seen_breadth": -0.5,
        "revisit": 0.3,
        "views": 0.4,
        "sessions": 0.2,
        "decayed_views": 0.25,
        "view_order": 0.4,
        "coviewed": 0.5,
        "seen_coviewed": -0.3,
        "day": 0.15,
        "week": 0.1,
        "return_rate": 0.1,
        "buy_rate": 0.15,
        "age": -0.05,
        "newcomer_network": 0.7,
        **_OF_SEARCHES,
    },
    "next": {
        "network": 0.7,
        "seen": 0.3,
        "seen_breadth": -0.4,
        "seen_network": -0.1,
        "revisit": 0.1,
        "views": 0.3,
        "dwell": 0.1,
        "view_order": 0.2,
        "bought": 0.0,
        "coviewed": 0.1,
        "coviewed_lately": 0.1,
        "opened_next_lately": 0.3,
        "day": 0.1,
        "age": -0.1,
        **_OF_SEARCHES,
    },
}
"""Where each weight starts, and where it stays if there is little to learn from. A feature that is
not named starts at zero, and needs much stronger evidence to move."""

LEFT_OUT: dict[Goal, set[str]] = {"window": {"network", "seen_network"}, "next": {"unseen_network"}}
"""The network knows the next step, not what a user comes back to. For `next`, the one left out is
only the difference of the other two."""

RISING = {
    *("revisit", "views", "sessions", "dwell", "decayed_views", "view_order"),
    *("network", "unseen_network", "coviewed", "opened_next", "same_query", "similar_query", "day"),
}
"""More of these never lowers a score."""
FALLING = {"days"}
