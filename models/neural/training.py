"""What the encoder's and the network's training share."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import lightning
import numpy as np
import torch
from joblib import cpu_count
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader, Dataset

from okaeri.errors import OkaeriError
from okaeri.models.core.ragged import Ints
from okaeri.models.neural.weights import CurveLabel, Weights

Shapes = dict[str, tuple[tuple[int, ...], float]]
"""For each weight: its shape, and the spread of its random start."""


_ONE_AT_A_TIME = Lock()
"""PyTorch has one random generator for the process, and one fit uses every core."""


class Learner(lightning.LightningModule):
    """A Lightning module of named weights. Its loss curves come back from other processes too."""

    def __init__(
        self, shapes: Shapes, curves: list[str], epochs: int, seed: int, label: CurveLabel
    ) -> None:
        super().__init__()
        self._seed, self._curve_names, self._label = seed, curves, label
        self.weights: Any = torch.nn.ParameterDict()
        for name, (shape, spread) in shapes.items():
            # Seeded by name, so that a weight which both variants have starts the same in both.
            random = np.random.default_rng([seed, *name.encode()])
            self.weights[name] = torch.tensor(spread * random.standard_normal(shape, np.float32))
        self.loss_sums: torch.Tensor
        self.register_buffer("loss_sums", torch.zeros(len(curves), epochs, 2))

    def setup(self, stage: str) -> None:
        torch.manual_seed(self._seed + self.global_rank)

    def record(self, curve: str, loss: torch.Tensor) -> torch.Tensor:
        if not loss.isfinite():
            raise OkaeriError(f"Training diverged: {curve} is {loss.item()}.")
        sums = self.loss_sums[self._curve_names.index(curve), self.current_epoch]
        sums[0] += loss.detach()
        sums[1] += 1
        return loss

    def on_train_epoch_end(self) -> None:
        """Report the epoch's losses, for the terminal and for MLflow's live curves."""
        losses = {self._label.prefix + name: values[-1] for name, values in self.curves().items()}
        extra = {
            "model_variant": self._label.model_variant,
            "metrics": losses,
            "epoch": self.current_epoch + 1,
        }
        first = next(iter(losses.values()), 0)
        logging.getLogger("okaeri.curves").info(
            "  epoch %d: loss %.3f", extra["epoch"], first, extra=extra
        )

    def curves(self) -> dict[str, list[float]]:
        return {
            name: [total / count for total, count in sums.tolist() if count]
            for name, sums in zip(self._curve_names, self.loss_sums, strict=True)
            if sums.any()
        }

    def arrays(self) -> Weights:
        return {name: weight.detach().cpu().numpy() for name, weight in self.weights.items()}


def one_cycle(learner: Learner, optimizer: torch.optim.Optimizer, peak_rate: float) -> Any:
    """The optimizer for Lightning, with a rate that soon peaks and then falls to nothing."""
    steps = int(learner.trainer.estimated_stepping_batches)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, peak_rate, total_steps=steps, pct_start=0.15, cycle_momentum=False
    )
    return [optimizer], [{"scheduler": schedule, "interval": "step"}]


class _Positions(Dataset[int]):
    def __init__(self, positions: Ints, build: Callable[[Ints], Any]) -> None:
        self._positions, self._build = positions, build

    def __len__(self) -> int:
        return len(self._positions)

    def __getitems__(self, chosen: list[int]) -> Any:
        return self._build(self._positions[chosen])


def batches(
    positions: Ints, build: Callable[[Ints], Any], size: int, shuffle: bool = False
) -> DataLoader[int]:
    """Batches that `build` makes from the examples' positions."""
    return DataLoader(_Positions(positions, build), size, shuffle, collate_fn=_as_tensors)


def _as_tensors(batch: Any) -> Any:
    if isinstance(batch, np.ndarray):
        return torch.from_numpy(batch.astype(np.float32 if batch.dtype.kind == "f" else np.int64))
    if isinstance(batch, tuple):
        return type(batch)(*map(_as_tensors, batch))
    return batch


class _Processes(DDPStrategy):
    """Training processes that meet through a file, since PyTorch would open a public port."""

    def __init__(self, meeting: Path) -> None:
        # Plain ddp would run the whole command again in each process.
        super().__init__(start_method="spawn", find_unused_parameters=True)
        self._meeting = meeting

    def setup_distributed(self) -> None:
        self.set_world_ranks()
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if sys.platform == "linux" else ():
            os.environ.setdefault(name, "lo")
        torch.distributed.init_process_group(
            self._get_process_group_backend(),
            init_method=f"file://{self._meeting}",
            rank=self.global_rank,
            world_size=self.world_size,
        )
        super().setup_distributed()

    def teardown(self) -> None:
        super().teardown()
        # A thread of the group that is still at work when Python exits aborts the process. The
        # threads end only with the last reference to the group, which the model's wrapper holds.
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
            gc.collect()


def fit(
    learner: Learner,
    training: DataLoader[int],
    validation: DataLoader[int] | None,
    epochs: int,
    devices: int,
    callbacks: Sequence[lightning.Callback] = (),
) -> None:
    """Train the learner, on GPUs where there are any, without Lightning's own messages."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    # PyTorch counts the machine's cores, where a container may be allowed fewer.
    torch.set_num_threads(max(1, min(torch.get_num_threads(), cpu_count() // devices)))
    # Deterministic mode would fill every new tensor first, which takes a tenth of the time.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    with _ONE_AT_A_TIME, warnings.catch_warnings(), TemporaryDirectory() as scratch:
        warnings.filterwarnings("ignore", module=r"lightning\.")
        trainer = lightning.Trainer(
            max_epochs=epochs,
            accelerator="cuda" if torch.cuda.is_available() else "cpu",
            devices=devices,
            strategy=_Processes(Path(scratch, "meeting")) if devices > 1 else "auto",
            deterministic="warn",
            logger=False,
            callbacks=list(callbacks),
            enable_checkpointing=bool(callbacks),
            # Left alone, Lightning would take SLURM's variables for orders.
            plugins=[LightningEnvironment()],
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        trainer.fit(learner, training, validation)
