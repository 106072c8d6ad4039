"""A small pipeline's own reader of pictures, learned from the same pictures and captions.

For each patch of 3 x 3 pixels, a network gives the chance that the picture's caption names each noun. That is
high on the thing itself and ordinary elsewhere, so it suits things that each have a colour of their own.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn
lazy from scipy import ndimage

from wellposed.core.scene import Finding, Scene, SeenObject
from wellposed.diffusion.small.parts import SIDE
from wellposed.io import storage
from wellposed.io.images import resized
from wellposed.language.description import Thing
from wellposed.nn.layers import mlp

KIND = storage.CHECKER
PATCH = 3
WIDTH = 32
CORE = np.ones((PATCH, PATCH), bool)  # a patch that only touches a thing knows it too, so masks are trimmed
NECK = 0.75  # of a thing's width: where it is narrower than this between two wide parts, it is two things
# Areas, as shares of the noun's usual one.
SPECK = 0.2  # less is ignored
SMALLEST = 0.55  # outside these it is a blob, such as two things run together
LARGEST = 1.4


class Checker(nn.Module):
    """A `Reader` that reports every thing that it sees, with no relations. A blob has no noun."""

    thresholds: Tensor
    areas: Tensor

    def __init__(self, nouns: Sequence[str]) -> None:
        super().__init__()
        self.nouns = tuple(nouns)
        self.layers = mlp(3 * PATCH**2, WIDTH, WIDTH, len(nouns))
        self.register_buffer("thresholds", torch.ones(len(nouns)))  # the least chance on a thing
        self.register_buffer("areas", torch.ones(len(nouns)))  # each noun's usual one, in pixels

    def forward(self, patches: Tensor) -> Tensor:
        """(..., 3, PATCH, PATCH) from 0 to 255, to log-odds (..., nouns)."""
        return self.layers(patches.flatten(-3) / 32 - 5)

    @torch.no_grad()
    def masks(self, pictures: Tensor) -> Tensor:
        """Where each noun is (N, nouns, H, W), in uint8 pictures (N, H, W, 3)."""
        odds = self(patches_of(pictures.to(self.areas.device)))
        chances = F.pad(odds.sigmoid().permute(0, 3, 1, 2), [PATCH // 2] * 4)
        is_likeliest = chances == chances.amax(1, keepdim=True)
        return is_likeliest & (chances > self.thresholds[:, None, None])

    def calibrate(self, pictures: Tensor, named: Tensor) -> None:
        """Set the thresholds and areas. `named` (N, nouns) is 1 where a picture's caption holds a noun."""
        self.thresholds.copy_((1 + named.mean(0)) / 2)  # half-way from any patch's chance to certainty
        masks = self.masks(pictures).cpu().numpy()
        for index in range(len(self.nouns)):
            areas = [len(rows) for mask in masks[:, index] for rows, _ in _regions(mask)]
            self.areas[index] = median(areas or [1])

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        pictures = np.stack([np.asarray(resized(image, (SIDE, SIDE))) for image in images])
        masks = self.masks(torch.from_numpy(pictures)).cpu().numpy()
        return [self._scene(own, image.size) for own, image in zip(masks, images)]

    def _scene(self, masks: np.ndarray, size: tuple[int, int]) -> Scene:
        across = size[0] / SIDE
        down = size[1] / SIDE
        objects = []
        for noun, usual, mask in zip(self.nouns, self.areas.tolist(), masks):
            for rows, columns in _regions(mask):
                share = len(rows) / usual
                if share < SPECK:
                    continue
                attributes = {"noun": noun} if SMALLEST <= share <= LARGEST else {}
                findings = dict.fromkeys(attributes.items(), Finding(True, math.log(share) ** 2))
                xs = ((columns + 0.5) * across).tolist()
                ys = ((rows + 0.5) * down).tolist()
                box = (min(xs), min(ys), max(xs), max(ys))
                objects.append(SeenObject(attributes, fmean(xs), fmean(ys), box, findings))
        return Scene(tuple(sorted(objects, key=lambda item: item.x)))

    def save(self, folder: Path) -> None:
        storage.save_model(folder, KIND, {"nouns": self.nouns}, self)


def patches_of(pictures: Tensor) -> Tensor:
    """A view of pictures (N, H, W, 3) as (N, rows, columns, 3, PATCH, PATCH)."""
    return pictures.unfold(1, PATCH, 1).unfold(2, PATCH, 1)


def _regions(mask: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """The rows and columns of each thing in a mask."""
    if mask.sum() < CORE.size:
        return []
    solid = ndimage.binary_fill_holes(ndimage.binary_closing(mask))
    trimmed = ndimage.binary_erosion(solid, CORE)
    if not trimmed.any():
        return []
    islands, count = ndimage.label(trimmed)
    depths = ndimage.distance_transform_edt(trimmed)
    # Neighbours of one kind join at a narrow neck, so each pixel goes to the nearest deep part.
    deepest = np.array([np.inf, *ndimage.maximum(depths, islands, range(1, count + 1))])
    middles, _ = ndimage.label(depths >= NECK * deepest[islands], CORE)
    nearest = ndimage.distance_transform_edt(middles == 0, return_distances=False, return_indices=True)
    return list(ndimage.value_indices(middles[tuple(nearest)] * trimmed, ignore_value=0).values())


def load_checker(folder: Path, device: torch.device) -> Checker:
    """`folder` is the one called `checker` in a pipeline's."""
    config = storage.read_config(folder, KIND)
    with storage.building(folder):
        checker = Checker(config["nouns"])
    storage.load_weights(folder, checker)
    return checker.to(device)
