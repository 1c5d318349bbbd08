"""Trains the query encoder, on losses that take turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize

from okaeri.models.core.ragged import Ints
from okaeri.models.neural import encoder
from okaeri.models.neural.encoder import END, FIRST_CHARACTER, WIDTH
from okaeri.models.neural.training import Learner, Shapes, batches, fit, one_cycle
from okaeri.models.neural.weights import CurveLabel, Weights
from okaeri.settings.models import Neural

_ALPHABET = 3_000
_CHARACTER_WIDTH = 48
_BATCH = 256
_EPOCHS = 5
_PEAK_RATE = 0.015
_MOST_TURNS = 1_500


class _Turn(NamedTuple):
    loss: str
    characters: Any
    """Distinct queries, longest first."""
    rows: Any
    """For each example, and each of its queries, the row of `characters`."""
    answers: Any


@dataclass
class _Turns:
    """Makes the batch for each turn."""

    characters: Ints
    examples: dict[str, Ints]
    schedule: list[str]
    seed: int

    def __call__(self, turn: Ints) -> _Turn:
        loss = self.schedule[turn[0] % len(self.schedule)]
        # Called afresh in each epoch, it must draw afresh too.
        self.seed += 1
        examples = self.examples[loss]
        drawn = examples[
            np.random.default_rng([self.seed, turn[0]]).integers(len(examples), size=_BATCH)
        ]
        queries, rows = np.unique(
            drawn if loss == "next_query" else drawn[:, :1], return_inverse=True
        )
        order = encoder.longest_first(self.characters[queries])
        return _Turn(loss, self.characters[queries[order]], order.argsort()[rows], drawn[:, -1])


class _EncoderLearner(Learner):
    logit_scale = 1.0
    """What cosines are multiplied by in a softmax."""

    def training_step(self, turn: _Turn, _: int) -> torch.Tensor:
        vectors, states = encoder.read(torch, self.weights, turn.characters)
        if turn.loss == "language_model":
            following = torch.nn.functional.pad(turn.characters[:, 1:], (0, 1), value=END)
            targets = torch.cat([following[: len(state), at] for at, state in enumerate(states)])
            logits = torch.cat(states) @ self.weights["to_character"]
        else:
            # The other examples' answers are the random negatives.
            if turn.loss == "next_query":
                answers, targets = turn.rows[:, 1].unique(return_inverse=True)
                choices = vectors[answers]
            else:
                answers, targets = turn.answers.unique(return_inverse=True)
                choices = normalize(self.weights["item"][answers])
            logits = self.logit_scale * vectors[turn.rows[:, 0]] @ choices.T
        return self.record(f"{turn.loss}_loss", cross_entropy(logits, targets))

    def configure_optimizers(self) -> Any:
        return one_cycle(self, torch.optim.Adam(self.parameters(), fused=True), _PEAK_RATE)


def train_encoder(
    queries: Sequence[str],
    next_queries: Ints,
    opened_items: Ints,
    settings: Neural,
    seed: int,
    label: CurveLabel,
) -> tuple[Weights, dict[str, list[float]]]:
    """Weights and loss curves, from rows of (query, next query) and of (query, item opened)."""
    points = encoder.code_points(queries)
    characters, counts = np.unique(points[points > 0], return_counts=True)
    alphabet = np.sort(characters[np.argsort(-counts, kind="stable")[:_ALPHABET]])
    examples = {"next_query": next_queries, "language_model": np.arange(len(queries))[:, None]}
    schedule = list(examples)
    # An outside search log is followed by a visit only by chance.
    if settings.recipe == "default" and len(opened_items) >= len(next_queries) / 10:
        examples["opened_item"] = opened_items
        schedule = ["opened_item", "next_query", "opened_item", "language_model", "opened_item"]
    schedule = [loss for loss in schedule if len(examples[loss])]

    letters, items = len(alphabet) + FIRST_CHARACTER, int(opened_items[:, 1].max(initial=0)) + 1
    shapes: Shapes = {
        "character": ((letters, _CHARACTER_WIDTH), 1.0),
        "start": ((WIDTH,), 0.0),
        "input": ((_CHARACTER_WIDTH, 3 * WIDTH), 0.5 * _CHARACTER_WIDTH**-0.5),
        "recurrent": ((WIDTH, 3 * WIDTH), 0.5 * WIDTH**-0.5),
        "bias": ((3 * WIDTH,), 0.0),
        "output": ((WIDTH, WIDTH), WIDTH**-0.5),
    }
    heads: Shapes = {"to_character": ((WIDTH, letters), 0.01), "item": ((items, WIDTH), 0.1)}
    losses = [f"{loss}_loss" for loss in examples]
    epochs = min(_EPOCHS, settings.max_epochs)
    learner = _EncoderLearner(shapes | heads, losses, epochs, seed, label)
    learner.logit_scale = 10 if settings.recipe == "default" else 1

    # Few distinct queries are soon learned, however often they were typed.
    turns = int(np.clip(len(queries) / 8, 100, _MOST_TURNS)) // _EPOCHS
    build = _Turns(encoder.spell(points, alphabet), examples, schedule, seed << 16)
    fit(learner, batches(np.arange(turns), build, 1), None, epochs, settings.devices)
    learned = learner.arrays()
    return {name: learned[name] for name in shapes} | {"alphabet": alphabet}, learner.curves()
