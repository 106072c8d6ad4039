"""Finds objects, having learned only which ones each caption names."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.nn.layers import AttributeCoder, conv, mixture_loss

STRIDE = 4


class Finder(nn.Module):
    """Every cell gives a mass and attribute probabilities. A caption's object is drawn from their mixture.

    The receptive field is kept to 39 px, so that an object's mass has to lie on the object.
    """

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        self.coder = AttributeCoder(counts)
        self.trunk = nn.Sequential(
            conv(3, 16, 2), conv(16, 32, 2), conv(32, 32), conv(32, 32), conv(32, 48, 1, 2)
        )
        self.head = nn.Conv2d(48, 1 + self.coder.width, 1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Log mass (N, h, w) and attribute logits (N, h, w, values)."""
        cells = self.head(self.trunk(pictures - 0.5)).permute(0, 2, 3, 1)
        return cells[..., 0] - 5, cells[..., 1:]

    def loss(self, pictures: Tensor, named: Tensor, centring: bool = False) -> Tensor:
        """`named` (N, M, A) holds the captions' attributes. `centring` draws each object's mass together."""
        mass, logits = self(pictures)
        credit = -2 * (self._scatter(mass, logits, named)[1] / STRIDE**2).log1p() if centring else 0.0
        cells = self.coder.log_softmax(logits.flatten(1, 2))
        return mixture_loss(mass.flatten(1), cells, self.coder.one_hot(named), credit)

    @torch.no_grad()
    def _scatter(self, mass: Tensor, logits: Tensor, named: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's share (N, M, cells) of each named object, and squared distance from its centre."""
        fit = self.coder.one_hot(named) @ self.coder.log_softmax(logits.flatten(1, 2)).mT
        shares = (fit + mass.flatten(1)[:, None]).softmax(2)
        places = torch.cartesian_prod(*(torch.arange(n).to(mass) * STRIDE for n in mass.shape[1:]))
        return shares, ((shares @ places)[:, :, None] - places).square().sum(3)

    def spread(self, pictures: Tensor, named: Tensor) -> Tensor:
        """How far, in pixels, a typical named object's mass lies from its centre."""
        mass, logits = self(pictures)
        shares, distances = self._scatter(mass, logits, named)
        return (shares * distances.sqrt()).sum(2)[(named >= 0).any(2)].median()

    def find(self, pictures: Tensor, most: int, least_mass: float) -> tuple[Tensor, Tensor, Tensor]:
        """Each peak's picture index (K,), place (K, 2) and attribute log-probabilities, strongest first."""
        log_mass, logits = self(pictures)
        mass = log_mass.clamp(max=20).exp()[:, None]
        ys, xs = (torch.arange(length, device=mass.device) * STRIDE + 0.5 for length in mass.shape[2:])
        sums = F.avg_pool2d(torch.cat([mass, mass * xs, mass * ys[:, None]], 1), 3, 1, 1) * 9
        peaks = (sums[:, :1] * (mass == F.max_pool2d(mass, 3, 1, 1))).flatten(1)
        strength, cells = peaks.topk(min(most, peaks.shape[1]))
        owner, rank = (strength > least_mass).nonzero(as_tuple=True)
        cell = cells[owner, rank]
        sums = sums.flatten(2)[owner, :, cell]
        return owner, sums[:, 1:] / sums[:, :1], self.coder.log_softmax(logits.flatten(1, 2)[owner, cell])
