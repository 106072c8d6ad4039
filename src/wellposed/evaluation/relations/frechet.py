"""The Fréchet distance between sets of pictures, on DINOv2-small features."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
lazy from transformers import AutoModel

from wellposed.io.locating import opening
from wellposed.io.pretrained import load_whole
from wellposed.nn.layers import from_image

ENCODER = "facebook/dinov2-small"
SIDE = 126  # nine patches of 14 px, the nearest to the pictures' own size
MEAN = (0.485, 0.456, 0.406)
SPREAD = (0.229, 0.224, 0.225)


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The squared 2-Wasserstein distance between Gaussians fitted to two sets of features (N, D)."""
    a, b = ((x - x.mean(0)) / np.sqrt(len(x) - 1) for x in (first, second))
    # With covariances a'a and b'b, the trace of the root of their product is the nuclear norm of ab'.
    cross = np.linalg.norm(a @ b.T, "nuc")
    return float(((first.mean(0) - second.mean(0)) ** 2).sum() + (a**2).sum() + (b**2).sum() - 2 * cross)


class Features:
    def __init__(self, device: torch.device, side: int = SIDE) -> None:
        """Pictures are seen at `side` pixels, a multiple of 14."""
        with opening("The encoder", ENCODER):
            self.encoder = load_whole(AutoModel, ENCODER).to(device)
        self.device = device
        self.side = side

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image]) -> list[np.ndarray]:
        mean, spread = (torch.tensor(values, device=self.device)[:, None, None] for values in (MEAN, SPREAD))
        parts = []
        for batch in batched(images, max(1, 32 * SIDE**2 // self.side**2)):
            pictures = torch.stack([from_image(image) for image in batch]).to(self.device)
            pixels = F.interpolate(pictures, self.side, mode="bicubic", antialias=self.side > SIDE)
            parts += list(self.encoder((pixels - mean) / spread).pooler_output.cpu().double().numpy())
        return parts
