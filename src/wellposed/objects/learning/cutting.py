"""Cuts things out of the pictures, where they stand clear of the background, and makes collages of them.

Captions alone lead the finder to the one part of a thing that tells its name, such as a frame's corner.
A cut-out is the whole thing, and a collage of cut-outs shows nested and overlapping things with known boxes.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
lazy from scipy import ndimage

from wellposed.language.description import UNSAID
from wellposed.nn.layers import to_float
from wellposed.nn.resampling import cut
from wellposed.objects import painter
from wellposed.objects.finder import OctaveFinder
from wellposed.objects.learning.corpus import Corpus

CLEAR = 0.1  # the difference from the background that makes a pixel part of a thing
FAINT = 0.04  # below this, it is surely background
SMALLEST = 16  # pixels in a thing
MOST_CUT = 3000  # pictures
SAMPLED = 200  # pictures, to tell what kind they are
APART = 0.4  # the share of the pictures that must have a cut-out for each thing named
MOST_HAZE = 0.015  # faint pixels away from things, for each pixel of a thing, where outlines are sharp
FARTHEST = 1.3  # radii from a thing's centre to its ends
THIN = 0.45  # the share of its disc that a hollow or long thing fills, at most
MANY = 0.1  # of the things
MOST_PASTED = 6
CLOSE = 0.4  # the share of pasted things that are put in or on another
TOUCHING = np.ones((3, 3), bool)


def background_of(corpus: Corpus) -> Tensor:
    """The median picture (3, H, W), each picture's overall tint aside."""
    pictures = corpus.batch(slice(min(corpus.drawn, 1000)))
    pictures -= tint(pictures, _median(pictures[:101]))
    return _median(pictures)


def _median(pictures: Tensor) -> Tensor:
    """In bands, since `median` copies what it is given."""
    return torch.cat([band.median(0).values for band in pictures.split(8, 2)], 1)


def tint(pictures: Tensor, background: Tensor) -> Tensor:
    """How far each picture's background (N, 3, 1, 1) is from the usual one."""
    return (pictures[..., ::4, ::4] - background[..., ::4, ::4]).flatten(2).median(2).values[..., None, None]


def differences(pictures: Tensor, background: Tensor) -> Tensor:
    """How far each pixel (N, H, W) is from the background."""
    return (pictures - background - tint(pictures, background)).contiguous().abs().amax(1)


def regions(differing: np.ndarray) -> np.ndarray:
    """Numbers (H, W) the connected regions of a mask from 1."""
    return ndimage.label(differing, TOUCHING)[0]


def edge_labels(labels: np.ndarray) -> set[int]:
    """The regions that reach the picture's edge."""
    return {*labels[[0, -1]].ravel().tolist(), *labels[:, [0, -1]].ravel().tolist()}


class Piece(NamedTuple):
    """A connected region that differs from the background: one thing, or several that touch."""

    owner: int
    pixels: np.ndarray  # (h, w, 3) uint8
    mask: np.ndarray  # (h, w)
    corner: np.ndarray  # its left and top in its picture
    box: np.ndarray  # about that corner

    @property
    def fullness(self) -> float:
        return float(self.mask.sum() / (math.pi * math.exp(2 * self.box[2])))


def box_of(mask: np.ndarray) -> np.ndarray:
    """The radius is that of a disc with its area, holes included, or as much as a long thing needs."""
    places = np.argwhere(ndimage.binary_fill_holes(mask).T) + 0.5
    centre = places.mean(0)
    farthest = np.linalg.norm(places - centre, axis=1).max()
    radius = max(math.sqrt(len(places) / math.pi), farthest / FARTHEST)
    return np.array([*centre, math.log(radius)], np.float32)


def pieces_of(corpus: Corpus, background: Tensor, count: int = MOST_CUT) -> list[Piece]:
    """Those of the first `count` pictures that the picture's edge does not cut off."""
    pieces = []
    for owner in range(min(corpus.drawn, count)):
        labels = regions(
            differences(corpus.batch(slice(owner, owner + 1)), background)[0].cpu().numpy() > CLEAR
        )
        cut_off = edge_labels(labels)
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            mask = labels[rows, columns] == label
            if label in cut_off or mask.sum() < SMALLEST:
                continue
            pixels = corpus.pictures[owner, rows, columns].numpy()
            pieces.append(Piece(owner, pixels, mask, np.array([columns.start, rows.start]), box_of(mask)))
    return pieces


def suits_cutting(corpus: Corpus, background: Tensor) -> bool:
    """Whether things often stand apart; and have sharp outlines, or many are hollow or thin."""
    count = min(corpus.drawn, SAMPLED)
    pieces = pieces_of(corpus, background, count)
    cut_out = np.bincount([piece.owner for piece in pieces], minlength=count)
    named = (corpus.named[:count] != UNSAID).any(2).sum(1).numpy()
    several = named >= named.max().clip(max=2)
    if (cut_out >= named)[several].mean() < APART:
        return False
    apart = differences(corpus.batch(slice(count)), background)
    things = (apart > CLEAR).float()
    haze = (F.avg_pool2d(apart, 3, 1, 1) > FAINT) & (F.max_pool2d(things, 5, 1, 2) == 0)
    thin = sum(piece.fullness < THIN for piece in pieces)
    return bool(haze.sum() < MOST_HAZE * things.sum()) or thin > MANY * len(pieces)


class Collages(NamedTuple):
    pictures: Tensor  # (B, H, W, 3) uint8
    owner: Tensor  # (K,)
    cutout: Tensor  # (K,), indices
    boxes: Tensor  # (K, 3)


@dataclass(frozen=True)
class Cutouts:
    """Pieces, with what the networks need of them as tensors on the CPU."""

    pieces: list[Piece]
    owner: Tensor  # (K,)
    boxes: Tensor  # (K, 3), in their own pictures
    sprites: Tensor  # (K, 4, SPRITE, SPRITE) uint8, with the colour multiplied by the alpha

    @classmethod
    def of(cls, pieces: list[Piece]) -> Cutouts:
        boxes = torch.from_numpy(np.stack([piece.box for piece in pieces]))
        boxes[:, :2] += torch.from_numpy(np.stack([piece.corner for piece in pieces]))
        owner = torch.tensor([piece.owner for piece in pieces])
        return cls(pieces, owner, boxes, torch.stack([_sprite(piece) for piece in pieces]))

    def take(self, index: Tensor) -> Cutouts:
        pieces = [self.pieces[i] for i in index.tolist()]
        return Cutouts(pieces, self.owner[index], self.boxes[index], self.sprites[index])

    def collages(self, background: Tensor, count: int) -> Collages:
        """`count` pictures of random cut-outs, many of them in or on each other."""
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        empty = (background * 255).round().clamp(0, 255).byte().permute(1, 2, 0).cpu().numpy()
        pictures = np.stack([empty] * count)
        owner = []
        cutout = []
        boxes = []
        for number, picture in enumerate(pictures):
            for index, box in self._scatter(picture, rng):
                owner.append(number)
                cutout.append(index)
                boxes.append(box)
        parts = (pictures, owner, cutout, boxes)
        return Collages(*(torch.from_numpy(np.asarray(part)) for part in parts))

    def _scatter(self, picture: np.ndarray, rng: np.random.Generator) -> list[tuple[int, np.ndarray]]:
        """Paste some cut-outs. The larger tend to go first, so that they do not hide the smaller whole."""
        chosen = rng.integers(len(self.pieces), size=rng.integers(1, MOST_PASTED + 1)).tolist()
        chosen.sort(key=lambda index: -self.pieces[index].mask.sum() * rng.uniform(1, 2))
        placed: list[tuple[int, np.ndarray]] = []
        for index in chosen:
            piece = self.pieces[index]
            height, width = piece.mask.shape
            room = np.array([picture.shape[1] - width, picture.shape[0] - height])
            corner = rng.uniform(0, room + 1)
            if placed and rng.random() < CLOSE:
                host = placed[rng.integers(len(placed))][1]
                corner = rng.normal(host[:2] - piece.box[:2], rng.uniform(0.1, 0.7) * math.exp(host[2]))
            left, top = corner.clip(0, room).astype(int)
            box = piece.box + np.array([left, top, 0], np.float32)
            together = torch.from_numpy(np.stack([box, *(other for _, other in placed)]))
            if not OctaveFinder.coincide(together)[0, 1:].any():
                np.copyto(
                    picture[top : top + height, left : left + width],
                    piece.pixels,
                    where=piece.mask[..., None],
                )
                placed.append((index, box))
        return placed


def _sprite(piece: Piece) -> Tensor:
    mask = piece.mask[..., None].astype(np.uint8)
    rgba = np.pad(np.concatenate([piece.pixels * mask, 255 * mask], 2), ((2, 2), (2, 2), (0, 0)))
    box = torch.from_numpy(piece.box + np.array([2, 2, 0], np.float32))
    sprite = cut(to_float(torch.from_numpy(rgba)[None]), box[None], painter.REACH, painter.SPRITE)
    return (255 * sprite[0]).round().byte()
