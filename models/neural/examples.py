"""The network's training examples, and batches of them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.core.state import HISTORY_LENGTH, State
from okaeri.models.neural import tokens
from okaeri.models.neural.encoder import WIDTH
from okaeri.models.neural.network import NetworkInputs, clock, search_inputs
from okaeri.models.neural.searches import SearchLog
from okaeri.models.neural.trend import Trend
from okaeri.models.storage.tables import DAY, NEVER

MOST_EXAMPLES = 500_000
_HALF_LIFE = 14 * DAY
_ITEMS_WITH_A_VECTOR = 100_000
_FULL_SOFTMAX_ITEMS = 1_500
_NEGATIVES = 512


class Examples(NamedTuple):
    """The views to predict, oldest first."""

    user: Ints
    timestamp: Ints
    target: Ints
    history: Ints
    last_view_at: Ints

    @classmethod
    def of(cls, rows: dict[str, Ints], view_items: Ints, view_times: Ints) -> Examples:
        """Make them from `next_item_examples.sql`, and the columns of `views` that it uses."""
        at = rows["history_end"][:, None] - 1 - np.arange(HISTORY_LENGTH)
        viewed = at >= rows["history_start"][:, None]
        return cls(
            user=rows["user"],
            timestamp=rows["timestamp"],
            target=rows["item"],
            history=np.where(viewed, view_items.take(at, mode="clip"), -1),
            last_view_at=np.where(viewed[:, 0], view_times.take(at[:, 0], mode="clip"), NEVER),
        )


class TrainingBatch(NamedTuple):
    """One batch. Items are numbered by their row in `item_rows` and `item_tokens`."""

    inputs: NetworkInputs
    target: Any
    weight: Any
    choices: Any
    """The items in the softmax, beside each example's own history."""
    item_rows: Any
    item_tokens: Any
    prior: Any
    trend: Any
    """A row for each day, and a column for each item."""
    day: Any
    log_inclusion: Any
    """Of each choice: the log of its chance to be among them."""


@dataclass
class NextItemDataset:
    """Makes training batches. Both variants get the same ones, and one gets the searches too."""

    examples: Examples
    state: State
    searches: SearchLog | None
    trend: Trend
    as_published: bool
    """The paper's recipe."""
    seed: int
    log_share: Floats = field(init=False)

    def __post_init__(self) -> None:
        examples, items = self.examples, len(self.state.items)
        # A window that was widened for a large catalogue must not decay to nothing.
        half_life = max(
            _HALF_LIFE, np.ptp(examples.timestamp) * len(examples.user) // MOST_EXAMPLES
        )
        age = (self.state.cut - examples.timestamp) / half_life
        self.weight = np.ones(len(age)) if self.as_published else 0.5 ** (age - age.min())
        self.weight /= self.weight.mean()

        # An item that is met once has only its tokens and its trend; row 0 stays zero.
        met = np.concatenate([examples.target, examples.history[examples.history >= 0]])
        counts = np.bincount(met, minlength=items)
        common = np.argsort(-counts, kind="stable")[: min(_ITEMS_WITH_A_VECTOR, (counts > 1).sum())]
        self.item_row = np.zeros(items, np.int64)
        self.item_row[common] = 1 + np.arange(len(common))

        hashes = tokens.hashed_tokens(self.state.items)
        self.item_vocabulary = tokens.vocabulary(hashes)
        self.item_tokens = tokens.numbered(hashes, self.item_vocabulary)
        users, self._user_row = np.unique(examples.user, return_inverse=True)
        hashes = tokens.hashed_tokens(self.state.users.take(users))
        self.user_vocabulary = tokens.vocabulary(hashes)
        self._user_tokens = tokens.numbered(hashes, self.user_vocabulary)
        self.mean_vector = self._mean_vector()
        self._random = np.random.default_rng(self.seed)

        # Negatives are drawn by their share of the targets.
        mass = np.bincount(examples.target, self.weight, items) + 0.2
        share = mass / mass.sum()
        self.log_share, self._cumulative = np.log(share), share.cumsum()

    def prior(self, items: Ints) -> Floats:
        """Each item's starting score in the paper's recipe. By default it is 0, for the trend."""
        return self.log_share[items] * self.as_published

    def _mean_vector(self) -> Floats:
        """The mean search vector of the training users who have one, at their last example."""
        total, users = np.zeros(2 * WIDTH), 0
        lasts = len(self._user_row) - 1 - np.unique(self._user_row[::-1], return_index=True)[1]
        for at in np.array_split(lasts, 1 + len(lasts) // 5_000) if self.searches else ():
            assert self.searches
            found = self.searches.stored(self.examples.user[at], self.examples.timestamp[at])
            total += search_inputs(found, self.examples.timestamp[at], 0 * total, False)[0].sum(0)
            users += len(found.latest)
        return (total / max(users, 1)).astype(np.float32)

    def __call__(self, at: Ints) -> TrainingBatch:
        user, timestamp, target, history, last_view_at = (column[at] for column in self.examples)
        choices, log_inclusion = self._choices(target)
        items = np.unique(np.concatenate([choices, history[history >= 0]]))
        inputs = NetworkInputs(
            history=np.where(history >= 0, items.searchsorted(history), -1),
            view_clock=clock(timestamp, last_view_at),
            user_tokens=self._user_tokens[self._user_row[at]],
        )
        if self.searches:
            found, live = self.searches.stored(user, timestamp), self.searches.timing.live
            inputs = NetworkInputs(
                *inputs[:3], *search_inputs(found, timestamp, self.mean_vector, live)
            )
        return TrainingBatch(
            inputs,
            items.searchsorted(target),
            self.weight[at],
            items.searchsorted(choices),
            self.item_row[items],
            self.item_tokens[items],
            self.prior(items),
            self.trend.of(items),
            self.trend.row(timestamp),
            log_inclusion,
        )

    def _choices(self, target: Ints) -> tuple[Ints, Floats]:
        """The items in the softmax: all of a small catalogue, or else targets and a sample."""
        if len(self.log_share) <= _FULL_SOFTMAX_ITEMS:
            return np.arange(len(self.log_share)), np.zeros(len(self.log_share))
        drawn = self._cumulative[:-1].searchsorted(self._random.random(_NEGATIVES))
        choices = np.unique(np.concatenate([target, drawn]))
        missed = np.log1p(-np.exp(self.log_share[choices])) * (len(target) + _NEGATIVES)
        return choices, np.log(-np.expm1(missed))
