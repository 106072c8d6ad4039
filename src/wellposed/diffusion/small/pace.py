"""Fits a stage to the machine: its batches and their launching, and its length."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from wellposed.fitting.checkpoint import Run
from wellposed.fitting.trainer import Stage, Trainer, rise_and_fall, seeded

GPU_BATCHES = 8  # a GPU's batch is this many times a CPU's
ENDLESS = 10**9  # steps


class Clock:
    """Ends a stage after so many seconds of training, and sets its rate by the time that has gone."""

    def __init__(self, stage: Stage, seconds: float) -> None:
        self.seconds = seconds
        self.gone = 0.0
        self.stage = replace(stage, steps=ENDLESS, cost=seconds / ENDLESS, schedule=self.schedule)
        self._last: float | None = None

    def schedule(self, step: int, steps: int) -> float:
        return rise_and_fall(int(steps * self.gone / self.seconds), steps)

    def watch(self, run: Run) -> float:
        """Returns the seconds that the bar has to move by. The run's notes carry the time over a resume."""
        now = time.monotonic()
        before = self.gone
        self.gone = float(run.notes.get("seconds", 0)) + now - (self._last or now)
        self.gone = min(self.gone, self.seconds)
        self._last = now
        run.notes["seconds"] = torch.tensor(self.gone, dtype=torch.float64)
        run.stopped = self.gone == self.seconds
        return self.gone - before


class Pace:
    """With `minutes`, the stages share that time by their costs, and their own steps do not count."""

    def __init__(self, stages: list[Stage], device: torch.device, minutes: float | None) -> None:
        self.device = device
        self.stages = stages
        self.clocks: dict[str, Clock] = {}
        if minutes is not None:
            rate = 60 * minutes / sum(stage.steps * stage.cost for stage in stages)
            self.clocks = {stage.name: Clock(stage, rate * stage.steps * stage.cost) for stage in stages}
            self.stages = [clock.stage for clock in self.clocks.values()]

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

        def watch(run: Run) -> None:
            if name in self.clocks:
                trainer.progress.update(self.clocks[name].watch(run))

        if self.device.type == "cuda":  # networks this small spend most of their time launching kernels
            with seeded(trainer.seed, name), torch.cuda.device(self.device):
                torch.cuda.make_graphed_callables(loss.train(), draw())
        run = trainer.fit(name, learner, lambda: loss(*draw()), watch=watch)
        if name in self.clocks:
            trainer.progress.write(f"{name} took {run.step:,} steps.", sys.stderr)
