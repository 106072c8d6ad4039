"""The state of one stage of training, and its file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from wellposed.io.files import require_version
from wellposed.io.storage import read_tensors, write_tensors

FORMAT_VERSION = 1  # of checkpoints, and of a run's run.json
FIRST_SCALE = 2.0**12  # of a loss in float16. It is halved at each overflow, and never grows again.


class Run:
    """One stage's state, which is all that its checkpoint holds."""

    def __init__(self, module: nn.Module, solvers: list[torch.optim.Optimizer], scaled: bool) -> None:
        self.module = module
        self.solvers = solvers
        self.device = next(module.parameters()).device
        self.scaler = torch.amp.GradScaler(
            self.device.type, FIRST_SCALE, growth_interval=10**9, enabled=scaled
        )
        self.step = 0
        self.setbacks = 0  # how often it diverged and was rolled back. Each halves the rate.
        self.losses: list[float] = []
        self.notes: dict[str, Tensor] = {}  # for the watcher
        self.stopped = False  # a watcher may end the stage early

    def save(self, path: Path) -> None:
        numbers = {
            "format_version": FORMAT_VERSION,
            "step": self.step,
            "stopped": self.stopped,
            "setbacks": self.setbacks,
            "losses": self.losses,
            "scale": self.scaler.get_scale(),
        }
        tensors = {name: torch.tensor(value) for name, value in numbers.items()}
        tensors |= _prefixed(self.notes, "notes/")
        tensors |= _prefixed(self.module.state_dict(), "model/")
        for number, solver in enumerate(self.solvers):
            for index, state in solver.state_dict()["state"].items():
                tensors |= _prefixed(state, f"solver{number}/{index}/")
        write_tensors(path, tensors)

    def restore(self, path: Path) -> None:
        # Copies, since Windows cannot replace a file while tensors keep it mapped.
        tensors = {name: tensor.clone() for name, tensor in read_tensors(path).items()}
        require_version(int(tensors.get("format_version", 0)), FORMAT_VERSION, path)
        self.step = int(tensors["step"])
        self.stopped = bool(tensors["stopped"])
        self.setbacks = int(tensors.get("setbacks", 0))
        self.losses = tensors["losses"].tolist()
        self.notes = _under(tensors, "notes/")
        self.scaler.load_state_dict(self.scaler.state_dict() | {"scale": float(tensors["scale"])})
        self.module.load_state_dict(_under(tensors, "model/"))
        for number, solver in enumerate(self.solvers):
            saved = solver.state_dict()
            indices = saved["param_groups"][0]["params"]
            states = {index: _under(tensors, f"solver{number}/{index}/") for index in indices}
            saved["state"] = {index: state for index, state in states.items() if state}
            solver.load_state_dict(saved)


def _prefixed(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {prefix + key: tensor for key, tensor in tensors.items()}


def _under(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
