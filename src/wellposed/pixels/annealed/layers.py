"""The layers that the denoiser and the relations' network share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.io.storage import has_bfloat16
from wellposed.nn.layers import mlp

LEVEL_WIDTH = 32


class LevelCoder(nn.Module):
    """Turns noise levels (N,) into vectors (N, LEVEL_WIDTH)."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = mlp(8, 64, LEVEL_WIDTH)

    def forward(self, levels: Tensor) -> Tensor:
        angles = levels.log()[:, None] * 2.0 ** torch.arange(-2, 2, device=levels.device)
        return self.layers(torch.cat([angles.sin(), angles.cos()], 1))


class Residual(nn.Module):
    """Two convolutions, with a scale and a shift between them that depend on the noise level."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.style = nn.Linear(LEVEL_WIDTH, 2 * width)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        nn.init.kaiming_normal_(self.first.weight)
        nn.init.zeros_(self.second.weight)  # so that a deep network trains without normalisation

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        shift, scale = self.style(level)[..., None, None].chunk(2, 1)
        return x + self.second(F.silu(self.first(x) * (1 + scale) + shift))


def coordinates(maps: Tensor) -> Tensor:
    """Where each cell of `maps` (N, C, H, W) lies, as (H, W, 2) from -1 to 1."""
    down, across = (torch.linspace(-1, 1, length, device=maps.device) for length in maps.shape[2:])
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), 2)


def halving(inputs: int, outputs: int, size: int = 4) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride=2, padding=size // 2 - 1)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return layer


def quickly(device: torch.device) -> torch.autocast:
    """Layers compute in bfloat16 within this, where the device has it in hardware."""
    # Inside a caller's own autocast, cached weights would outlive a step of training.
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device), cache_enabled=False)
