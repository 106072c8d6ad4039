"""The part of the energy that all relations share: what any picture of the world looks like.

Only its gradient is needed, and that is (x - D(x)) / level^2 for the best denoiser D (Vincent, 2011).
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.nn.layers import mlp
from wellposed.pixels.annealed.layers import LevelCoder, Residual, coordinates, halving

SPREAD = 0.08  # about how far pixels lie from the mean picture
HEADS = 4


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        cells = F.layer_norm(x.flatten(2).mT, x.shape[1:2])
        queries, keys, values = self.project(cells).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
        return x + self.out(mixed).mT.unflatten(2, x.shape[2:])


class Denoiser(nn.Module):
    """A U-Net at a half, a quarter and an eighth of the picture's size."""

    def __init__(self, width: int) -> None:
        super().__init__()
        wide = 2 * width
        self.level = LevelCoder()
        self.place = mlp(2, 32, wide)
        self.downs = nn.ModuleList([halving(3, width), halving(width, wide, 2), halving(wide, wide, 2)])
        self.before = nn.ModuleList(
            [
                nn.ModuleList([Residual(width)]),
                nn.ModuleList([Residual(wide)]),
                nn.ModuleList([Residual(wide), Attention(wide), Residual(wide)]),
            ]
        )
        self.ups = nn.ModuleList([nn.ConvTranspose2d(wide, outputs, 2, 2) for outputs in (wide, width)])
        self.after = nn.ModuleList(
            nn.ModuleList([Residual(filters), Residual(filters)]) for filters in (wide, width)
        )
        self.out = nn.Conv2d(width, 16, 3, padding=1)  # 2 x 2 pixels of three colours and a gate
        self.out.weight.data *= 0.1
        self.to(memory_format=torch.channels_last)

    def forward(self, noisy: Tensor, levels: Tensor) -> Tensor:
        """The expected clean picture. It and `noisy` (N, 3, H, W) have the mean picture taken off.

        Input and output are scaled as in Karras et al. (2022), Table 1.
        """
        deviation = levels[:, None, None, None]
        total = (deviation**2 + SPREAD**2).sqrt()
        scaled = noisy / total
        height, width = noisy.shape[2:]
        padded = F.pad(scaled, (0, -width % 8, 0, -height % 8))
        output = F.pixel_shuffle(self._layers(padded, self.level(levels)), 2)
        colours, gate = output[..., :height, :width].float().split(3, 1)
        # The gate takes all the noise off a plain floor, so the layers need not carry that noise.
        return noisy * (SPREAD / total) ** 2 + (colours + gate * scaled) * (deviation * SPREAD / total)

    def _layers(self, x: Tensor, level: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        skips = []
        for depth, (down, blocks) in enumerate(zip(self.downs, self.before)):
            x = down(x)
            if depth == 1:
                x = x + self.place(coordinates(x)).permute(2, 0, 1)
            for block in blocks.children():
                x = block(x, level)
            skips.append(x)
        for up, blocks, skip in zip(self.ups, self.after, skips[-2::-1]):
            x = up(x) + skip
            for block in blocks.children():
                x = block(x, level)
        return self.out(x)


def denoising_error(denoised: Tensor, clean: Tensor, levels: Tensor) -> Tensor:
    """Denoising score matching, weighted so that every level starts near 1."""
    weights = 1 / levels**2 + 1 / SPREAD**2
    return (weights * (denoised - clean).square().mean((1, 2, 3))).mean()
