"""Small pieces that several networks are built from."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn


def conv(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def to_float(pictures: Tensor) -> Tensor:
    """(N, H, W, 3) uint8 to (N, 3, H, W) in [0, 1], in channels-last memory."""
    return pictures.permute(0, 3, 1, 2).float().div_(255)


def from_image(image: Image.Image) -> Tensor:
    return to_float(torch.from_numpy(np.array(image))[None])[0]


def to_image(picture: Tensor) -> Image.Image:
    return Image.fromarray((picture * 255).round_().clamp_(0, 255).byte().permute(1, 2, 0).cpu().numpy())


def jitter_colors(pictures: Tensor, strength: float, exposure: float = 0.0) -> Tensor:
    """Random brightness, contrast, saturation, tint and grain, which leave colour names true."""

    def draw(spread: float, channels: int = 1) -> Tensor:
        return (torch.randn(len(pictures), channels, 1, 1) * spread * strength).to(pictures.device)

    brighter = (torch.rand(len(pictures), 1, 1, 1) ** 2 * exposure).to(pictures.device)
    gray = pictures.mean(1, keepdim=True)
    gain = (draw(0.12) + draw(0.02, 3) + brighter).exp()
    grain = torch.randn(pictures.shape[1:]).to(pictures.device)
    graininess = draw(0.015)
    saturated = gray.lerp(pictures, 1 + draw(0.12))
    return saturated.mul_(gain).add_(draw(0.03)).addcmul_(grain, graininess).clamp_(0, 1)


def mixture_loss(mass: Tensor, named: Tensor, wanted: Tensor, credit: Tensor | float = 0.0) -> Tensor:
    """Takes each object of a caption, one-hot in `wanted` (N, M, values), as a draw from a picture's cells.

    Cells have log masses (N, cells) and attribute log-probabilities `named` (N, cells, values).
    `credit` (N, M, cells) is the log of how much a draw from each cell counts.
    """
    total = mass.logsumexp(1)
    said = wanted.any(2)
    likelihood = (wanted @ named.mT + mass[:, None] + credit).logsumexp(2) - total[:, None]
    surprise = -(likelihood * said).sum() / said.sum().clamp(min=1)
    # The likelihood fixes masses only up to a factor. This term puts an object's near 1.
    return surprise + 0.1 * (total - 1.2).square().mean()


class AttributeCoder(nn.Module):
    """Lays the values of all attributes side by side in one vector."""

    starts: Tensor

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        self.counts = list(counts)
        self.width = sum(counts)
        self.register_buffer("starts", torch.tensor([0, *accumulate(counts)][:-1]), persistent=False)

    def one_hot(self, attributes: Tensor) -> Tensor:
        """(..., A) values, negative where unsaid, to (..., width)."""
        blank = torch.zeros(*attributes.shape[:-1], self.width, device=attributes.device)
        return blank.scatter_(-1, attributes.clamp(min=0) + self.starts, (attributes >= 0).float())

    def log_softmax(self, logits: Tensor) -> Tensor:
        return torch.cat([part.log_softmax(-1) for part in logits.split(self.counts, -1)], -1)

    def best(self, scores: Tensor) -> Tensor:
        """(..., width) to the likeliest values (..., A)."""
        return torch.stack([part.argmax(-1) for part in scores.split(self.counts, -1)], -1)
