"""The state of one stage of training, and its file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from wellposed.io.files import require_version
from wellposed.io.storage import read_tensors, write_tensors

FORMAT_VERSION = 1  # of checkpoints, and of a run's run.json


class Run:
    """One stage's state, which is all that its checkpoint holds."""

    def __init__(self, module: nn.Module, solvers: list[torch.optim.Optimizer], scaled: bool) -> None:
        self.module, self.solvers, self.device = module, solvers, next(module.parameters()).device
        self.scaler = torch.amp.GradScaler(self.device.type, 2.0**12, growth_interval=10**9, enabled=scaled)
        self.step = 0
        self.setbacks = 0  # each halves the rate
        self.losses: list[float] = []
        self.notes: dict[str, Tensor] = {}  # for the watcher
        self.stopped = False  # a watcher may end the stage early

    def save(self, path: Path) -> None:
        numbers = {"format_version": FORMAT_VERSION, "step": self.step, "stopped": self.stopped}
        numbers |= {"setbacks": self.setbacks}
        numbers |= {"losses": self.losses, "scale": self.scaler.get_scale()}  # type: ignore[dict-item]
        tensors = {name: torch.tensor(value) for name, value in numbers.items()}
        tensors |= {f"notes/{key}": value for key, value in self.notes.items()}
        tensors |= {f"model/{key}": value for key, value in self.module.state_dict().items()}
        for number, solver in enumerate(self.solvers):
            for index, state in solver.state_dict()["state"].items():
                tensors |= {f"solver{number}/{index}/{key}": value for key, value in state.items()}
        write_tensors(path, tensors)

    def restore(self, path: Path) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}

        tensors = read_tensors(path)
        require_version(int(tensors.get("format_version", 0)), FORMAT_VERSION, path)
        self.step, self.stopped = int(tensors["step"]), bool(tensors["stopped"])
        self.setbacks = int(tensors.get("setbacks", 0))
        self.losses, self.notes = tensors["losses"].tolist(), under("notes/")
        self.scaler.load_state_dict(self.scaler.state_dict() | {"scale": float(tensors["scale"])})
        self.module.load_state_dict(under("model/"))
        for number, solver in enumerate(self.solvers):
            saved = solver.state_dict()
            states = {
                index: under(f"solver{number}/{index}/") for index in saved["param_groups"][0]["params"]
            }
            solver.load_state_dict(
                saved | {"state": {index: state for index, state in states.items() if state}}
            )
