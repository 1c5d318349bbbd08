"""Trains the next-item network from the start, or tunes an earlier one."""

from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch.nn.functional import dropout, embedding

from okaeri.models.core.state import HISTORY_LENGTH
from okaeri.models.neural import network
from okaeri.models.neural.encoder import WIDTH
from okaeri.models.neural.examples import NextItemDataset, TrainingBatch
from okaeri.models.neural.network import CLOCK_WIDTH, HIDDEN_WIDTH, ITEM_WIDTH
from okaeri.models.neural.training import Learner, Shapes, batches, fit, one_cycle
from okaeri.models.neural.weights import CurveLabel, Weights
from okaeri.settings.models import Neural

_LEARNING_RATE = 0.004
_DECAY_AN_EPOCH = 0.7
_WEIGHT_DECAY = 0.01
_INPUT_DROPOUT = 0.45
_LEAST_GAIN = 0.01
_CLEAR_LOSS = 0.1
_STEPS_AN_EPOCH = 200
_MANY_EXAMPLES = 40_000
"""With fewer, one epoch's stall in the validation loss is mostly chance."""
_EXCLUDED = -1e4
_TUNING_EXAMPLES = 100_000
_TUNING_RATE = 0.001
_MOST_TURNOVER = 0.25


class _NetworkLearner(Learner):
    def _loss(self, batch: TrainingBatch) -> torch.Tensor:
        weights, history = self.weights, batch.inputs.history
        vectors = embedding(batch.item_rows, weights["item"], padding_idx=0)
        vectors = vectors + network.bag(weights["item_token"], batch.item_tokens)
        bias = batch.prior + embedding(batch.item_rows, weights["item_bias"], padding_idx=0)[:, 0]
        own = history.clip(min=0)
        own_vectors = embedding(own, vectors)
        dropped = dropout(own_vectors, _INPUT_DROPOUT, self.training)
        users = network.forward(torch, weights, batch.inputs, dropped)

        # The history's items are always in the softmax, each once; the one on screen never.
        own_bias = (
            bias[own] + users.bonus + users.trend_weight * batch.trend[batch.day[:, None], own]
        )
        own_logits = network.score_items(torch, users, own_vectors.mT, own_bias)
        repeated = (history[:, :, None] == history[:, None, :]).tril(-1).any(2)
        counted = (history >= 0) & ~repeated & (history != history[:, :1])
        own_logits = own_logits.masked_fill(~counted, _EXCLUDED)

        spare = len(batch.choices)
        column = history.new_full((len(vectors) + 1,), spare)
        column[batch.choices] = torch.arange(spare, device=history.device)
        trend = batch.trend[:, batch.choices][batch.day]
        offset = torch.addcmul(bias[batch.choices] - batch.log_inclusion, users.trend_weight, trend)
        logits = network.score_items(torch, users, vectors[batch.choices].T, offset)
        logits = torch.cat([logits, own_logits[:, :1], own_logits], 1)
        logits.scatter_(1, column[history], _EXCLUDED)

        is_own = counted & (history == batch.target[:, None])
        answer = torch.where(
            is_own.any(1), spare + 1 + is_own.int().argmax(1), column[batch.target]
        )
        losses = torch.nn.functional.cross_entropy(logits, answer, reduction="none")
        return (losses * batch.weight).mean() / (1 if self.training else batch.weight.mean())

    def training_step(self, batch: TrainingBatch, _: int) -> torch.Tensor:
        return self.record("training_loss", self._loss(batch))

    def validation_step(self, batch: TrainingBatch, _: int) -> None:
        loss = self.record("validation_loss", self._loss(batch))
        self.log("validation_loss", loss, batch_size=1, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, _DECAY_AN_EPOCH)]


class _NetworkTuner(_NetworkLearner):
    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        return one_cycle(self, optimizer, _TUNING_RATE)


def train_network(
    dataset: NextItemDataset, settings: Neural, seed: int, label: CurveLabel
) -> tuple[Weights, dict[str, list[float]]]:
    """Train until the validation loss stalls, and return the weights and the loss curves."""
    everything = np.arange(len(dataset.weight))
    # The latest examples teach the most, so only a tenth of their tenth is held back.
    held_back = everything[len(everything) - len(everything) // 10 :: 10]
    size = int(np.clip(len(everything) // _STEPS_AN_EPOCH, 64, 1_024))
    losses = ["training_loss", "validation_loss"]
    learner = _NetworkLearner(_shapes(dataset, settings), losses, settings.max_epochs, seed, label)
    learner.weights["item"].data[0] = 0
    training = batches(np.delete(everything, held_back), dataset, size, shuffle=True)
    validation = batches(held_back, dataset, 1_024) if len(held_back) else None
    with TemporaryDirectory() as folder:
        best = ModelCheckpoint(folder, monitor="validation_loss", save_weights_only=True)
        patience = 1 if len(everything) > _MANY_EXAMPLES else 2
        callbacks = [EarlyStopping("validation_loss", _LEAST_GAIN, patience), best]
        fit(
            learner,
            training,
            validation,
            settings.max_epochs,
            settings.devices,
            callbacks if validation else [],
        )
        curve = learner.curves().get("validation_loss", [0])
        # Of close epochs the later is better, so the best is taken only after clear overfitting.
        if curve[-1] > min(curve) + _CLEAR_LOSS:
            stored = torch.load(best.best_model_path)["state_dict"]
            learner.load_state_dict(stored | {"loss_sums": learner.loss_sums})
    return _for_serving(learner.arrays(), dataset), learner.curves()


def is_outdated(base: Weights, dataset: NextItemDataset) -> bool:
    """Whether too many of the latest views are of items that are new since `base`, as with news."""
    targets = dataset.examples.target[-_TUNING_EXAMPLES:]
    is_new = (dataset.item_row[targets] > 0) & (base["item_bias"][targets] == 0)
    return bool(is_new.mean() > _MOST_TURNOVER)


def tune_network(
    dataset: NextItemDataset, base: Weights, settings: Neural, seed: int, label: CurveLabel
) -> tuple[Weights, dict[str, list[float]]]:
    """Go once through the latest examples, starting from a network that knows no attributes."""
    learner = _NetworkTuner(_shapes(dataset, settings), ["training_loss"], 1, seed, label)
    # Row 0 is for the items without a vector of their own, and stays zero.
    own = np.flatnonzero(dataset.item_row)
    items, row_0 = own[dataset.item_row[own].argsort()], ((1, 0), (0, 0))
    start = base | {
        "item": np.pad(base["item_vector"][items, :-1], row_0),
        "item_bias": np.pad(base["item_bias"][items, None], row_0),
        "item_token": np.zeros(1),
        "user_token": np.zeros(1),
    }
    for name, weight in learner.weights.items():
        weight.data.copy_(torch.from_numpy(start[name]))
    latest = np.arange(len(dataset.weight))[-_TUNING_EXAMPLES:]
    fit(learner, batches(latest, dataset, 1_024, shuffle=True), None, 1, settings.devices)
    return _for_serving(learner.arrays(), dataset), learner.curves()


def _shapes(dataset: NextItemDataset, settings: Neural) -> Shapes:
    inputs = {"history": ITEM_WIDTH, "user": ITEM_WIDTH}
    added = {"last_item": ITEM_WIDTH, "item_before": ITEM_WIDTH, "view_clock": CLOCK_WIDTH}
    if dataset.searches:
        inputs["search"] = 2 * WIDTH
        added |= {"last_query": WIDTH, "search_clock": CLOCK_WIDTH}
    items = int(dataset.item_row.max()) + 1
    shapes: Shapes = {
        "item": ((items, ITEM_WIDTH), 0.05),
        "item_bias": ((items, 1), 0.0),
        "item_token": ((len(dataset.item_vocabulary) + 1, ITEM_WIDTH), 0.05),
        "user_token": ((len(dataset.user_vocabulary) + 1, ITEM_WIDTH), 0.05),
        "hidden_bias": ((HIDDEN_WIDTH,), 0.0),
        "to_item": ((HIDDEN_WIDTH, ITEM_WIDTH), HIDDEN_WIDTH**-0.5),
    }
    if settings.recipe == "default":
        inputs |= added
        shapes["to_repeat"] = (HIDDEN_WIDTH, HISTORY_LENGTH - 1), 0.0
        shapes["to_trend"] = (HIDDEN_WIDTH, 1), 0.0
        shapes["repeat_bias"] = (HISTORY_LENGTH - 1,), 0.0
    return shapes | {f"from_{name}": ((n, HIDDEN_WIDTH), 0.15) for name, n in inputs.items()}


def _for_serving(weights: Weights, dataset: NextItemDataset) -> Weights:
    """The weights with one vector for each item: its own plus its tokens', and then its trend."""
    vectors = weights.pop("item")[dataset.item_row]
    for start in range(0, len(vectors), 10_000):
        some = slice(start, start + 10_000)
        vectors[some] += network.bag(weights["item_token"], dataset.item_tokens[some])
    items = np.arange(len(vectors))
    bias = weights["item_bias"][dataset.item_row, 0] + dataset.prior(items)
    return weights | {
        "item_vector": np.column_stack([vectors, dataset.trend.of(items, slice(-1, None))[0]]),
        "item_bias": bias.astype(np.float32),
        "item_vocabulary": dataset.item_vocabulary,
        "user_vocabulary": dataset.user_vocabulary,
        "mean_vector": dataset.mean_vector,
    }
