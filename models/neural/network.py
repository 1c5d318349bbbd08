"""The next-item network: one hidden layer, then a softmax over items.

As in the encoder, the arithmetic serves both PyTorch and NumPy.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.core.state import HISTORY_LENGTH
from okaeri.models.neural.encoder import WIDTH
from okaeri.models.neural.searches import Searches
from okaeri.models.neural.user_vector import pool
from okaeri.models.storage.tables import DAY, MINUTE, NEVER

ITEM_WIDTH = 64
HIDDEN_WIDTH = 256

_TIME_SCALES = np.array([MINUTE, 30 * MINUTE, DAY, 7 * DAY])
CLOCK_WIDTH = len(_TIME_SCALES)


class NetworkInputs(NamedTuple):
    """The network's input, a row for each example or request."""

    history: Any
    """The latest items, newest first; -1 beyond the user's first view."""
    view_clock: Any
    user_tokens: Any
    search: Any = None
    """The user vector. This and what follows are None without search."""
    last_query: Any = None
    search_clock: Any = None


class UserEmbeddings(NamedTuple):
    """The network's output, a row for each example or request."""

    vector: Any
    """What item vectors are multiplied with."""
    trend_weight: Any
    history: Any
    bonus: Any
    """What is added to the score of each item in `history`."""

    def where(self, rows: slice) -> UserEmbeddings:
        return UserEmbeddings(*(column[rows] for column in self))


def clock(timestamp: Ints, last_at: Ints) -> Floats:
    """How lately something happened, on several scales: 1 for just now, 0 for long ago or never."""
    return np.exp(np.maximum((last_at - timestamp)[:, None] / _TIME_SCALES, -30))


def search_inputs(
    searches: Searches, timestamp: Ints, mean_vector: Floats, live: bool
) -> tuple[Floats, Floats, Floats]:
    """The last three NetworkInputs. A user with no searches gets the mean vector."""
    size, latest = len(timestamp), searches.latest
    request_indexes, vectors = searches.request_index[latest], searches.vectors.astype(np.float32)
    pooled = np.tile(mean_vector, (size, 1))
    last_query, last_at = np.zeros((size, WIDTH), mean_vector.dtype), np.full(size, NEVER)
    if len(latest):
        pooled[request_indexes] = pool(vectors, np.diff(latest, prepend=-1))
        last_query[request_indexes] = vectors[latest]
        # Frozen searches are older when served than in any example, so their age is no input.
        last_at[request_indexes] = (
            searches.timestamp[latest] if live else timestamp[request_indexes]
        )
    return pooled, last_query, clock(timestamp, last_at)


def bag(table: Any, tokens: Any) -> Any:
    """The tokens' vectors, summed and scaled to the length of one."""
    present = tokens > 0
    return (table[tokens] * present[..., None]).sum(-2) / present.sum(-1).clip(min=1)[
        ..., None
    ] ** 0.5


def forward(
    xp: Any, weights: Mapping[str, Any], given: NetworkInputs, history_vectors: Any
) -> UserEmbeddings:
    """Run the hidden layer. The paper's recipe has no weights for the inputs that Okaeri adds."""
    viewed = given.history >= 0
    history_vectors = history_vectors * viewed[..., None]
    inputs = {
        "history": history_vectors.sum(1) / viewed.sum(1).clip(min=1)[:, None],
        "user": bag(weights["user_token"], given.user_tokens),
        "search": given.search,
        "last_item": history_vectors[:, 0],
        "item_before": history_vectors[:, 1],
        "view_clock": given.view_clock,
        "last_query": given.last_query,
        "search_clock": given.search_clock,
    }
    hidden = weights["hidden_bias"]
    for name, values in inputs.items():
        if f"from_{name}" in weights:
            hidden = hidden + values @ weights[f"from_{name}"]
    hidden = hidden.clip(min=0)
    user_vector = hidden @ weights["to_item"]
    if "to_repeat" not in weights:
        return UserEmbeddings(
            user_vector, 0 * user_vector[:, :1], given.history, 0 * history_vectors[..., 0]
        )
    # The item on screen is never a target, so it borrows the bonus of the one before.
    by_position = (hidden @ weights["to_repeat"] + weights["repeat_bias"])[:, _BONUS_OF_POSITION]
    same_item = given.history[:, :, None] == given.history[:, None, :]
    bonus = xp.amax(by_position[:, None, :] - 1e4 * ~same_item, 2) * viewed
    # An item that was viewed twice gets its bonus once.
    bonus = bonus * ~xp.tril(same_item, -1).any(2)
    return UserEmbeddings(user_vector, 1 + 0.1 * hidden @ weights["to_trend"], given.history, bonus)


def score_items(
    xp: Any, users: UserEmbeddings, vectors: Any, bias: Any, history_columns: Any = None
) -> Any:
    """The logit of each item for each user. Training and serving both score with this.

    `vectors` has a column for each item, and may have a first axis for the users.
    `history_columns` says where each item of the history is among them, or -1.
    """
    shared = vectors.ndim == 2
    logits = users.vector @ vectors if shared else (users.vector[:, None] @ vectors)[:, 0]
    logits += bias
    if history_columns is not None:
        has_bonus = (history_columns >= 0) & (users.bonus != 0)
        row = xp.where(has_bonus)[0]
        logits[row, history_columns[has_bonus]] += users.bonus[has_bonus]
    return logits


_BONUS_OF_POSITION = [0, *range(HISTORY_LENGTH - 1)]
