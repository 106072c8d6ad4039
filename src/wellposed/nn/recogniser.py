"""A small network that puts pictures of one world close together, whatever their light and objects.

One set of its weights is bundled, and serves every model. benchmarks/recogniser/train.py makes them.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.nn.layers import conv, mlp

SIDE = 64  # pictures are scaled to this square, whatever their proportions
WIDTH = 48  # numbers in a picture's signature
STRANGERS = 2000


class Recogniser(nn.Module):
    strangers: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            conv(3, 16, 2), conv(16, 32, 2), conv(32, 64, 2), conv(64, 64), conv(64, 96, 2)
        )
        self.head = mlp(2 * 96, 192, WIDTH)
        # The signatures of photographs, pages, charts and noise, which no model should take for its own.
        self.register_buffer("strangers", torch.zeros(STRANGERS, WIDTH))

    def forward(self, pictures: Tensor) -> Tensor:
        """A unit vector (N, WIDTH) for each picture (N, 3, SIDE, SIDE) in [0, 1]."""
        features = self.trunk(pictures - 0.5)
        # The mean tells what fills the picture, and the maximum what stands anywhere in it.
        pooled = torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1)
        return F.normalize(self.head(pooled).float(), dim=1)
