"""E(x | Enc(r)) in Eq. 4 of Liu et al. (2021): residual towers at several sizes, whose energies are summed.

Weights are `prepare`d once, and then serve any number of Langevin steps.
"""

from collections.abc import Iterator
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.pixels.contrastive.modulation import modulate
from wellposed.pixels.presets import Preset

MANY_FILTERS = 256


class Filter(nn.Conv2d):
    """A convolution that may be spectrally normalised, and may be followed by a 2 x 2 average."""

    direction: Tensor

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, *, spectral: bool = False, halving: bool = False
    ) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2)
        self.spectral = spectral
        self.halving = halving
        # An average can come before the convolution, which then needs only every second place. With few
        # filters that extra pass costs more than it saves, and the average goes into the kernel.
        self.averages_first = halving and outputs >= MANY_FILTERS
        gain = 2.5 if halving else 1.5  # the average shrinks the values
        nn.init.normal_(self.weight, std=gain * (inputs * size**2) ** -0.5)
        if spectral:
            self.register_buffer("direction", F.normalize(torch.randn(outputs), dim=0))

    @torch.no_grad()
    def track_spectral_norm(self) -> None:
        """One step of the power iteration towards the weight's first singular vector."""
        if self.spectral:
            matrix = self.weight.flatten(1)
            self.direction.copy_(F.normalize(matrix @ (self.direction @ matrix), dim=0))

    def kernel(self) -> Tensor:
        if not self.spectral:
            return self.weight
        return self.weight / (self.direction @ self.weight.flatten(1)).norm()

    def prepare(self, dtype: torch.dtype) -> None:
        kernel = self.kernel()
        if self.halving and not self.averages_first:
            kernel = F.avg_pool2d(kernel, 2, 1, 1)
        assert self.bias is not None
        # Both are copies, so they carry gradients only if those are being recorded now.
        self.ready = (
            kernel.to(dtype, copy=True, memory_format=torch.channels_last),
            self.bias.to(dtype, copy=True),
        )

    def forward(self, x: Tensor) -> Tensor:
        if self.averages_first:
            return F.conv2d(F.avg_pool2d(x, 2, 1, 1), *self.ready, stride=2)
        return F.conv2d(x, *self.ready, stride=2 if self.halving else 1, padding=self.padding)


class Block(nn.Module):
    """Two convolutions, each normalised and then scaled and shifted by the condition."""

    def __init__(self, width: int, outputs: int | None, normalised: bool) -> None:
        super().__init__()
        self.normalised = normalised
        self.first = Filter(width, width, spectral=normalised)
        self.second = Filter(width, width, spectral=normalised)
        self.down = None if outputs is None else Filter(width, outputs, halving=True)

    def forward(self, x: Tensor, styles: Iterator[Tensor], owner: Tensor | None) -> Tensor:
        """With an `owner`, `x` has a row a picture, and the result has a row a condition."""
        y = self.first(x)
        if owner is not None:
            x = _rows(x, owner)
            y = _rows(y, owner)
        y = modulate(y, next(styles), next(styles), self.normalised)
        x = x + modulate(self.second(y), next(styles), next(styles), self.normalised)
        return x if self.down is None else F.silu(self.down(x))


def _rows(x: Tensor, index: Tensor) -> Tensor:
    """x[index], kept in channels-last memory."""
    return x.permute(0, 2, 3, 1).index_select(0, index).permute(0, 3, 1, 2)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.sizes = [width // 8, width // 8, width]
        self.project = Filter(width, sum(self.sizes), 1)
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor, *_: object) -> Tensor:
        # PyTorch's fused attention has no second derivative, which training needs.
        queries, keys, values = self.project(x).flatten(2).mT.split(self.sizes, 2)
        return x + self.gate * ((queries @ keys.mT).softmax(2) @ values).mT.unflatten(2, x.shape[2:])


class Tower(nn.Module):
    def __init__(self, plan: str, preset: Preset) -> None:
        super().__init__()
        widths = [3, *(preset.filters * 2**index for index in range(max(1, preset.stem)))]
        self.stem = nn.ModuleList(Filter(*pair, halving=preset.stem > 0) for pair in pairwise(widths))
        self.layers = nn.ModuleList()
        width = widths[-1]
        self.styles: list[int] = []  # the width of each shift and scale that it takes
        for letter in plan:
            if letter == "a":
                self.layers.append(Attention(width))
                continue
            outputs = {"b": None, "h": width, "w": 2 * width}[letter]
            self.layers.append(Block(width, outputs, preset.normalised))
            self.styles += [width] * 4
            width = outputs or width
        self.out = nn.Linear(width, 1)
        self.out.weight.data *= 0.1

    def forward(self, x: Tensor, styles: Iterator[Tensor], owner: Tensor | None) -> Tensor:
        for layer in self.stem:
            x = F.silu(layer(x))
        for index, layer in enumerate(self.layers):
            x = layer(x, styles, owner if index == 0 else None)
        return F.linear(F.silu(x.float()).mean((2, 3)), *self.ready)

    def prepare(self, dtype: torch.dtype) -> None:
        self.ready = self.out.weight.clone(), self.out.bias.clone()


class EnergyNetwork(nn.Module):
    neutral: Tensor

    def __init__(self, preset: Preset, condition: int) -> None:
        super().__init__()
        towers = [Tower(plan, preset) for plan in preset.towers.split()]
        self.towers = nn.ModuleList(towers)
        self.dtype = torch.float32
        self.widths = [width for tower in towers for width in tower.styles]
        self.style = nn.Linear(condition, sum(self.widths))
        self.style.weight.data *= 0.5
        # Shifts and scales take turns. A shift of 0 and a scale of 1 change nothing.
        neutral = [torch.full((width,), index % 2.0) for index, width in enumerate(self.widths)]
        self.register_buffer("neutral", torch.cat(neutral), persistent=False)

    def track_spectral_norm(self) -> None:
        for module in self.modules():
            if isinstance(module, Filter):
                module.track_spectral_norm()

    def prepare(self, dtype: torch.dtype) -> None:
        """Under `torch.no_grad`, the energies that follow have gradients for their pictures alone."""
        self.dtype = dtype
        for module in self.modules():
            if isinstance(module, Filter | Tower):
                module.prepare(dtype)

    def styles(self, conditions: Tensor) -> list[Tensor]:
        """Every block's shifts and scales, for conditions (M, width)."""
        styles = (self.style(conditions) + self.neutral).to(self.dtype)
        return [style.contiguous()[..., None, None] for style in styles.split(self.widths, 1)]

    def forward(self, pictures: Tensor, styles: list[Tensor], owner: Tensor | None = None) -> Tensor:
        """Each tower's energy (M, towers). Condition m is about the picture `owner[m]`, by default m."""
        x = 2 * pictures - 1
        remaining = iter(styles)
        energies = []
        for index, tower in enumerate(self.towers):
            if index > 0:
                x = F.avg_pool2d(x, 2)
            energies.append(tower(x.to(self.dtype, memory_format=torch.channels_last), remaining, owner))
        return torch.cat(energies, 1)
