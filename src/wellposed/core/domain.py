"""Tells whether a picture belongs to a model's world. In any other, the model would invent objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wellposed.core.model import working
from wellposed.errors import InputError
from wellposed.io import storage
from wellposed.io.files import read_versioned, write_json
from wellposed.nn.layers import from_image
from wellposed.nn.recogniser import SIDE, WIDTH, Recogniser

DOMAIN_FILE = "domain.json"
FORMAT_VERSION = 1  # the numbers in the file mean nothing to another recogniser, so a new one must raise it
CPU = torch.device("cpu")  # the network is tiny, and a picture's answer should not depend on the device

MOST_CENTRES = 24
PICTURES_A_CENTRE = 12
OUTLIERS = 0.005  # the share of own pictures, and of strangers, that has no say in the limit
STRICTNESS = 0.5  # where the limit lies between the strangers (0) and own pictures (1)
LEEWAY = 0.05  # below own pictures' cosines, even where that lets strangers in
FLOOR_PICTURES = 101  # whose median shows the empty floor

PLAIN_SIDE = 32
PLAIN_DEGREE = 5
FAINTEST = (
    0.035  # the least difference from a smooth ground, in a picture of that side, that could be an object
)
MOST_GRAIN = 0.08  # of single pixels in a plain picture


@dataclass(frozen=True)
class Domain:
    """A picture belongs if its signature is near enough to one of the centres."""

    centres: np.ndarray  # (K, WIDTH) unit vectors
    least: np.ndarray  # (K,) the least cosine with each

    @classmethod
    def of(cls, *groups: Sequence[Image.Image], strictness: float = STRICTNESS) -> Self:
        """The pictures like those of any of the groups."""
        parts = [_around(images, strictness) for images in groups]
        centres = np.concatenate([centres for centres, _ in parts])
        return cls(centres, np.array([least for centres, least in parts for _ in centres], np.float32))

    def includes(self, image: Image.Image) -> bool:
        """A plain picture belongs to every world, as its empty floor."""
        views = _views(image)
        if are_plain(views[:1]):
            # Fine noise looks plain once it is scaled down, so single pixels must be plain too.
            pixels = from_image(image.resize((PLAIN_SIDE, PLAIN_SIDE), Image.Resampling.NEAREST))
            return bool(_roughness(pixels).mean() < MOST_GRAIN)
        return bool((_signatures(views) @ self.centres.T >= self.least).any())

    def save(self, folder: Path) -> None:
        looks = [
            {"least": round(least, 4), "centre": " ".join(f"{value:.4f}" for value in centre)}
            for least, centre in zip(self.least.tolist(), self.centres)
        ]
        write_json(folder / DOMAIN_FILE, {"format_version": FORMAT_VERSION, "looks": looks})

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_versioned(folder / DOMAIN_FILE, FORMAT_VERSION)
        try:
            centres = np.array([look["centre"].split() for look in saved["looks"]], np.float32)
            least = np.array([float(look["least"]) for look in saved["looks"]], np.float32)
            if centres.shape[1:] != (WIDTH,) or not np.isfinite([*centres.flat, *least]).all():
                raise ValueError(f"each look needs a centre of {WIDTH} numbers")
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{folder / DOMAIN_FILE} is damaged: {error}") from None
        return cls(centres, least)


def _around(images: Sequence[Image.Image], strictness: float) -> tuple[np.ndarray, float]:
    """Centres for the pictures' signatures, and the least cosine with the nearest that a picture needs."""
    views = torch.stack([_views(image)[0] for image in images])
    own = _signatures(views)
    centres = _centres(own)
    # Each half is measured against the other's centres, as a picture that was never seen would be.
    halves = own[::2], own[1::2]
    cosines = [(one @ _centres(other).T).max(1) for one, other in (halves, halves[::-1])]
    farthest_own = float(np.quantile(np.concatenate(cosines), OUTLIERS))
    strangers = _recogniser().strangers.numpy()
    nearest_stranger = float(np.quantile((strangers @ centres.T).max(1), 1 - OUTLIERS))
    between = nearest_stranger + strictness * (farthest_own - nearest_stranger)

    floor = views[:FLOOR_PICTURES].median(0, keepdim=True).values
    if not are_plain(floor):
        centres = np.concatenate([centres, _signatures(floor)])
    return centres, min(between, farthest_own - LEEWAY)


def _centres(signatures: np.ndarray) -> np.ndarray:
    """By k-means on the unit sphere."""
    number = min(max(1, len(signatures) // PICTURES_A_CENTRE), MOST_CENTRES)
    centres = signatures[:number]
    for _ in range(10):
        sums = 1e-3 * centres  # so that a centre which is nearest to none stays where it is
        np.add.at(sums, (signatures @ centres.T).argmax(1), signatures)
        centres = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return centres


def _views(image: Image.Image) -> Tensor:
    """The picture squeezed into the network's square and, if that distorts it, also padded to fit."""
    squeezed = from_image(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=3))[None]
    width, height = (round(SIDE * length / max(image.size)) for length in image.size)
    if width == height:
        return squeezed
    upright = F.interpolate(squeezed, (height, width), mode="bilinear", antialias=True)
    left = (SIDE - width) // 2
    top = (SIDE - height) // 2
    padded = F.pad(upright, (left, SIDE - width - left, top, SIDE - height - top), "replicate")
    return torch.cat([squeezed, padded])


def _signatures(pictures: Tensor) -> np.ndarray:
    """A unit vector (N, WIDTH) for each picture."""
    with working(CPU):
        return torch.cat([_recogniser()(some) for some in pictures.split(64)]).numpy()


def are_plain(pictures: Tensor) -> Tensor:
    """Which pictures (N, 3, H, W) in [0, 1] show only one colour or a smooth gradient."""
    return contrast(pictures) < FAINTEST


def contrast(pictures: Tensor) -> Tensor:
    """How far the boldest spot of each picture stands out from a smooth ground."""
    small = F.interpolate(pictures, (PLAIN_SIDE, PLAIN_SIDE), mode="bilinear", antialias=True)
    return _roughness(small).amax((1, 2, 3))


def _roughness(pictures: Tensor) -> Tensor:
    """How far each value lies from the polynomial surface that best fits its channel."""
    smoother = torch.from_numpy(_smoother()).to(pictures)
    with working(pictures.device):
        return (pictures - smoother @ pictures @ smoother).abs()


@cache
def _smoother() -> np.ndarray:
    """Projects a row or column of pixels onto the polynomials."""
    powers = np.vander(np.linspace(-1, 1, PLAIN_SIDE), PLAIN_DEGREE + 1)
    return powers @ np.linalg.pinv(powers)


@cache
def _recogniser() -> Recogniser:
    folder = storage.BUNDLED / "recogniser"
    with working(CPU), storage.building(folder):
        network = Recogniser()
        storage.load_weights(folder, network)
    return network
