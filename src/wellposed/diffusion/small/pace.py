"""Fits a stage to the device: its batches, and how they are launched."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from wellposed.fitting.trainer import Trainer, seeded

GPU_BATCHES = 8  # a GPU's batch is this many times a CPU's


@dataclass(frozen=True)
class Pace:
    device: torch.device

    def batch(self, on_cpu: int) -> int:
        return on_cpu * GPU_BATCHES if self.device.type == "cuda" else on_cpu

    def fit(
        self,
        trainer: Trainer,
        name: str,
        loss: nn.Module,
        draw: Callable[[], tuple[Tensor, ...]],
        learner: nn.Module,
    ) -> None:
        """Minimise `loss(*draw())`. `learner` holds the loss's weights, under their names in a checkpoint."""
        if self.device.type == "cuda":  # networks this small spend most of their time launching kernels
            with seeded(trainer.seed, name), torch.cuda.device(self.device):
                torch.cuda.make_graphed_callables(loss.train(), draw())
        trainer.fit(name, learner, lambda: loss(*draw()))
