"""The one training loop: seeding, rate schedule, loss scaling, checkpoints, resume, rollback and progress."""

import logging
import math
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor, nn
from tqdm import tqdm

from wellposed.errors import Diverged
from wellposed.fitting.checkpoint import Run
from wellposed.fitting.clock import Clock
from wellposed.fitting.cluster import Cluster
from wellposed.fitting.optimizer import optimizers
from wellposed.io.storage import read_tensors, write_tensors

CHECKPOINT_SECONDS = 20.0
MOST_SETBACKS = 4
ENDLESS = 10**9  # steps, in a stage that a clock ends
log = logging.getLogger("wellposed")

type Loss = Callable[[], Tensor | Iterable[Tensor]]


def rise_and_fall(step: int, steps: int) -> float:
    """Up over the first 3% of the steps, and down to nothing over the last 70%."""
    rise = (step + 1) / (0.03 * steps + 1)
    fall = (steps - step) / (0.7 * steps)
    return min(rise, 1, fall)


def constant(step: int, steps: int) -> float:
    return 1.0


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    rate: float
    decay: float = 0.02
    cost: float = 1.0  # of one step, relative to other stages; for the time left, and shares of minutes
    schedule: Callable[[int, int], float] = rise_and_fall
    clip: float = 1.0  # the gradient's largest norm
    scaled: bool = False  # whether the loss must be scaled up, for float16's sake
    divided: bool = False  # whether processes divide one batch; otherwise each draws its own
    safe_every: int = 0  # steps between the checkpoints that a divergence rolls back to; with 0 it is fatal


@contextmanager
def seeded(*key: object) -> Iterator[None]:
    """Make PyTorch's CPU random numbers a function of `key`, and restore the caller's afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(zlib.crc32(repr(key).encode()))
        yield


class Trainer:
    """Runs stages one after another, with a checkpoint each in `folder`.

    Losses draw their random numbers on the CPU. These depend only on the seed, the stage, the step and
    the process, so a resumed run equals an unbroken one. With `minutes`, the stages share that time by their
    costs, however many steps that is.
    """

    def __init__(
        self,
        folder: Path,
        stages: list[Stage],
        seed: int,
        effort: float = 1.0,
        cluster: Cluster | None = None,
        minutes: float | None = None,
    ) -> None:
        self.clocks: dict[str, Clock] = {}
        if minutes is not None:
            rate = 60 * minutes / sum(stage.steps * stage.cost for stage in stages)
            self.clocks = {stage.name: Clock(rate * stage.steps * stage.cost) for stage in stages}
            costs = {name: clock.seconds / ENDLESS for name, clock in self.clocks.items()}
            stages = [replace(stage, steps=ENDLESS, cost=costs[stage.name]) for stage in stages]
        self.folder = folder
        self.seed = seed
        self.cluster = cluster or Cluster()
        self.stages = {stage.name: stage for stage in stages}
        self.steps = {stage.name: max(min(2, stage.steps), round(stage.steps * effort)) for stage in stages}
        self.progress = tqdm(
            total=sum(stage.cost * self.steps[stage.name] for stage in stages) + 1e-3,
            bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left{postfix}",
            mininterval=1,
            delay=0,
            smoothing=0.02,
            disable=not self.cluster.leads,
        )

    def remember(self, name: str, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """The result of slow work between stages, computed once however often the run resumes."""
        path = self._file(name)

        def write() -> None:
            if not path.exists():
                self.progress.set_description_str(name)
                with torch.no_grad(), seeded(self.seed, name):
                    write_tensors(path, compute())

        self.cluster.once(write)
        return read_tensors(path)

    def skip(self, name: str) -> None:
        self._count_as_done(self.steps[name] * self.stages[name].cost)

    def fit(
        self,
        name: str,
        module: nn.Module,
        loss: Loss,
        *,
        solvers: list[torch.optim.Optimizer] | None = None,
        watch: Callable[[Run], None] | None = None,
    ) -> Run:
        """Minimise `loss`, which draws its own batch. Leaves `module` in evaluation mode.

        A loss that yields parts has each differentiated before the next is computed. The parts add up to
        the whole. `watch` is called before the first step and after each.
        """
        stage = self.stages[name]
        steps = self.steps[name]
        run = Run(module, solvers or optimizers(module, stage.rate, stage.decay), stage.scaled)
        if self._file(name).exists():
            run.restore(self._file(name))
        elif watch:
            watch(run)
        self.progress.set_description_str(self._title(name))
        clock = self.clocks.get(name)
        if clock:
            clock.watch(run)
        self._count_as_done(clock.gone if clock else min(run.step, steps) * stage.cost)

        module.train()
        checkpoint_due = time.monotonic() + CHECKPOINT_SECONDS
        reported_step = run.step
        while run.step < steps and not run.stopped:
            if stage.safe_every and run.step % stage.safe_every == 0:
                self.cluster.once(lambda: run.save(self._file(f"{name}-safe")))
            try:
                with seeded(*self._key(run, stage)):
                    reached = int(steps * clock.gone / clock.seconds) if clock else run.step
                    rate = stage.rate * stage.schedule(reached, steps) / 2**run.setbacks
                    self._advance(run, stage, loss, rate)
            except Diverged:
                has_learned_nothing = run.setbacks == MOST_SETBACKS and run.step < stage.safe_every
                if not stage.safe_every or has_learned_nothing:
                    raise
                self._roll_back(run, stage)
                reported_step = min(reported_step, run.step)
                continue
            if watch:
                watch(run)
            self.progress.update(clock.watch(run) if clock else stage.cost)
            if time.monotonic() > checkpoint_due or run.step == steps or run.stopped:
                checkpoint_due = self._checkpoint(run, name)
                self.progress.set_postfix_str(f"loss {fmean(run.losses[reported_step:]):.4f}")
                reported_step = run.step
        module.eval()
        if clock:
            self.progress.write(f"{name} took {run.step:,} steps.", sys.stderr)
        return run

    def _file(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def _title(self, name: str) -> str:
        if len(self.stages) == 1:
            return name
        return f"{name} ({list(self.stages).index(name) + 1}/{len(self.stages)})"

    def _count_as_done(self, cost: float) -> None:
        """Unlike `update`, this leaves the bar's estimate of the speed alone."""
        self.progress.n += cost
        self.progress.last_print_n = self.progress.n

    def _key(self, run: Run, stage: Stage) -> tuple[object, ...]:
        """What a step's random numbers depend on. Each process, and each try after a setback, has its own."""
        key = (self.seed, stage.name, run.step)
        stream = 0 if stage.divided else self.cluster.rank + self.cluster.size * run.setbacks
        return (*key, stream) if stream else key

    def _checkpoint(self, run: Run, name: str) -> float:
        """Save the run, and return the time at which to do so again."""
        began = time.monotonic()
        if self.cluster.leads:
            run.save(self._file(name))
        ended = time.monotonic()
        # A large checkpoint is written less often, so that writing takes a twentieth of the time.
        return ended + CHECKPOINT_SECONDS * max(1, ended - began)

    def _roll_back(self, run: Run, stage: Stage) -> None:
        reached = run.step
        setbacks = run.setbacks + 1
        run.module.zero_grad()
        run.restore(self._file(f"{stage.name}-safe"))
        run.setbacks = setbacks
        run.stopped = setbacks > MOST_SETBACKS
        self.cluster.once(lambda: run.save(self._file(stage.name)))
        self.progress.n -= (reached - run.step) * stage.cost
        if run.stopped:
            outcome = f"Stopped there, after {setbacks} tries."
        else:
            outcome = f"The rate is now 1/{2**setbacks}."
        if self.cluster.leads:
            log.warning(
                "Training diverged at step %d. Rolled back to step %d. %s", reached + 1, run.step, outcome
            )

    def _advance(self, run: Run, stage: Stage, loss: Loss, rate: float) -> None:
        parts = loss()
        total = torch.zeros((), device=run.device)
        for part in [parts] if isinstance(parts, Tensor) else parts:
            run.scaler.scale(part).backward()
            total += part.detach()
        if self.cluster.size > 1:
            self._agree(run.module, total, 1 if stage.divided else self.cluster.size)
        for solver in run.solvers:
            run.scaler.unscale_(solver)
        norm = nn.utils.clip_grad_norm_(run.module.parameters(), stage.clip)
        # Both are read at once, since each read waits for a GPU.
        value, size = torch.stack([total, norm.to(total)]).tolist()
        # While there is a scale left to halve, a gradient that overflows only costs its step.
        if not math.isfinite(value) or not (math.isfinite(size) or run.scaler.get_scale() > 1):
            what = "gradient" if math.isfinite(value) else "loss"
            raise Diverged(
                f"Training stopped at step {run.step + 1} of {stage.name!r}: the {what} is not finite."
            )
        for solver in run.solvers:
            solver.param_groups[0]["lr"] = rate
            run.scaler.step(solver)
            solver.zero_grad()
        run.scaler.update()
        run.losses.append(value)
        run.step += 1

    def _agree(self, module: nn.Module, loss: Tensor, batches: int) -> None:
        """Give every process the same loss, gradients and batch statistics."""
        shared = [loss]
        for weight in module.parameters():
            if weight.requires_grad:
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
                shared.append(weight.grad)
        if batches > 1:
            shared += [value for name, value in module.named_buffers() if "running_" in name]
        self.cluster.add_up(shared)
        for tensor in shared:
            tensor /= batches
