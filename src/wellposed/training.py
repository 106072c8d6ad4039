"""The one training loop: seeding, rate schedule, checkpoints, resume and progress."""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from wellposed.errors import InputError
from wellposed.files import require_version
from wellposed.optimizer import optimizers
from wellposed.storage import read_tensors, write_tensors

FORMAT_VERSION = 1
CHECKPOINT_SECONDS = 20.0


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    rate: float
    decay: float = 0.02
    cost: float = 1.0  # of one step, relative to other stages; it only informs the time left


@contextmanager
def seeded(*key: object) -> Iterator[None]:
    """Make PyTorch's CPU random numbers a function of `key`, and restore the caller's afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(zlib.crc32(repr(key).encode()))
        yield


def require_effort(effort: float) -> None:
    if not 0 < effort <= 1000:
        raise InputError(f"The effort must be above 0 and at most 1000, not {effort}.")


class Trainer:
    """Runs stages one after another, with a checkpoint each in `folder`.

    Losses draw their random numbers on the CPU. These depend only on the seed, the stage and the step,
    so a resumed run equals an unbroken one.
    """

    def __init__(self, folder: Path, stages: list[Stage], seed: int, effort: float = 1.0) -> None:
        self.folder, self.seed = folder, seed
        self.stages = {stage.name: stage for stage in stages}
        self.steps = {stage.name: max(2, round(stage.steps * effort)) for stage in stages}
        self.progress = tqdm(
            total=sum(stage.cost * self.steps[stage.name] for stage in stages) + 1e-3,
            bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left{postfix}",
            mininterval=1,
            smoothing=0.02,
        )

    def remember(self, name: str, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """The result of slow work between stages, computed once however often the run resumes."""
        path = self.folder / f"{name}.safetensors"
        if not path.exists():
            self.progress.set_description_str(name)
            with torch.no_grad(), seeded(self.seed, name):
                write_tensors(path, compute())
        return read_tensors(path)

    def fit(self, name: str, module: nn.Module, loss: Callable[[], Tensor]) -> None:
        """Minimise `loss`, which draws its own batch. Leaves `module` in evaluation mode."""
        stage, steps, path = self.stages[name], self.steps[name], self.folder / f"{name}.safetensors"
        solvers = optimizers(module, stage.rate, stage.decay)
        start = _restore(path, module, solvers) if path.exists() else 0
        self.progress.set_description_str(f"{name} ({list(self.stages).index(name) + 1}/{len(self.stages)})")
        self.progress.n = self.progress.last_print_n = self.progress.n + start * stage.cost
        module.train()
        saved, recent = time.monotonic(), []
        for step in range(start, steps):
            rate = stage.rate * min((step + 1) / (0.03 * steps + 1), 1, (steps - step) / (0.7 * steps))
            with seeded(self.seed, name, step):
                value = loss()
            value.backward()
            if not nn.utils.clip_grad_norm_(module.parameters(), 1.0).isfinite():
                raise InputError(f"Training diverged at step {step} of {name!r}. Try another seed.")
            for solver in solvers:
                solver.param_groups[0]["lr"] = rate
                solver.step()
                solver.zero_grad()
            recent.append(value.item())
            self.progress.update(stage.cost)
            if step + 1 == steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
                _save(path, module, solvers, step + 1)
                self.progress.set_postfix_str(f"loss {sum(recent) / len(recent):.4f}")
                saved, recent = time.monotonic(), []
        module.eval()


def _save(path: Path, module: nn.Module, solvers: list[torch.optim.Optimizer], step: int) -> None:
    tensors = {"format_version": torch.tensor(FORMAT_VERSION), "step": torch.tensor(step)}
    tensors |= {f"model/{key}": value for key, value in module.state_dict().items()}
    for number, solver in enumerate(solvers):
        for index, state in solver.state_dict()["state"].items():
            tensors |= {f"solver{number}/{index}/{key}": value for key, value in state.items()}
    write_tensors(path, tensors)


def _restore(path: Path, module: nn.Module, solvers: list[torch.optim.Optimizer]) -> int:
    def under(prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

    tensors = read_tensors(path)
    require_version(int(tensors.get("format_version", 0)), FORMAT_VERSION, path)
    module.load_state_dict(under("model/"))
    for number, solver in enumerate(solvers):
        saved = solver.state_dict()
        states = {index: under(f"solver{number}/{index}/") for index in saved["param_groups"][0]["params"]}
        solver.load_state_dict(saved | {"state": {index: state for index, state in states.items() if state}})
    return int(tensors["step"])
