"""What is kept of the detectors' work on a picture. None of it depends on what will be asked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wellposed.core.boxes import overlap
from wellposed.core.scene import Features
from wellposed.photos.colors import color_shares
from wellposed.photos.detectors import Queries, Regions

VERSION = 1
REGIONS = 72  # kept of the open-vocabulary detector's boxes
QUERIES = 48  # kept of DETR's
TWIN = 0.8  # a region that overlaps a better one by so much is kept last
ONE_THING = 0.7  # the overlap from which two boxes are one thing, whatever their nouns
ONE_THING_TO_DETR = 0.85


def summarize(
    image: Image.Image, regions: Regions, queries: Queries | None, landmarks: Tensor, colors: Tensor
) -> Features:
    """Boxes are the regions' and then the queries'. `landmarks` and `colors` are phrases' vectors."""
    boxes, weights, bias = map(torch.from_numpy, regions)
    rival = (weights @ landmarks.T).amax(1) + bias
    has_better_twin = ((overlap(boxes[:, None], boxes) > TWIN) & (rival[:, None] < rival)).any(1)
    order = (rival - 2 * has_better_twin).argsort(descending=True, stable=True)
    kept = order[torch.arange(REGIONS) % len(order)]  # a tiny detector gives too few, and then they repeat
    boxes = boxes[kept]
    weights = weights[kept]
    rival = rival[kept]
    step = weights.abs().amax(1) / 127
    features = {
        "size": torch.tensor(image.size),
        "weights": (weights / step[:, None]).round().to(torch.int8),
        "terms": torch.stack([step, bias[kept], rival], -1),
    }
    standing = 0.3 * rival.sigmoid()
    if queries is not None:
        chances = torch.from_numpy(queries.chances)
        surest = chances.sum(1).topk(QUERIES).indices
        features["chances"] = chances[surest].half()
        boxes = torch.cat([boxes, torch.from_numpy(queries.boxes)[surest]])
        standing = torch.cat([standing, chances[surest].amax(1) - 0.2])
    overlaps = overlap(boxes[:, None], boxes)
    # A box takes its tints from the regions that cover it well and look most like something.
    attention = (rival + 15 * overlaps[:, :REGIONS].clamp(max=0.7)).softmax(1)
    tints = (attention @ weights @ colors.T).log_softmax(-1)
    features["colors"] = torch.cat([tints[:, None], color_shares(image, boxes)], 1).half()
    features["boxes"] = boxes.half()
    features["things"] = _things(overlaps, standing)
    return {name: tensor.numpy() for name, tensor in features.items()}


def _things(overlaps: Tensor, standing: Tensor) -> Tensor:
    """For each box, the box that stands for the same physical thing.

    That is settled before any noun is asked, so that no verdict depends on what else was asked.
    """
    limits = np.full(overlaps.shape, ONE_THING)
    limits[REGIONS:, REGIONS:] = ONE_THING_TO_DETR
    is_same = overlaps.numpy() > limits
    things = np.full(len(standing), -1, np.int16)
    for box in standing.argsort(descending=True, stable=True).tolist():
        if things[box] < 0:
            things[is_same[box] & (things < 0)] = box
            things[box] = box
    return torch.from_numpy(things)


class Batch(NamedTuple):
    """The features of P pictures, with a first axis over them."""

    size: Tensor  # (P, 2): width and height
    weights: Tensor  # (P, REGIONS, D), in steps
    terms: Tensor  # (P, REGIONS, 3): the step, the bias, and the best logit of any landmark
    boxes: Tensor  # (P, boxes, 4)
    things: Tensor  # (P, boxes)
    colors: Tensor  # (P, boxes, 3, colours), for ColorHead
    chances: Tensor | None = None  # (P, QUERIES, COCO's nouns)

    @classmethod
    def of(cls, features: Sequence[Features]) -> Batch:
        stacked = {name: torch.from_numpy(np.stack([f[name] for f in features])) for name in features[0]}
        return cls(**{**stacked, "boxes": stacked["boxes"].float(), "things": stacked["things"].long()})

    def logits(self, vectors: Tensor) -> Tensor:
        """(P, phrases, REGIONS)"""
        step, bias, _ = self.terms[:, None].unbind(-1)
        return (self.weights.float() @ vectors.T).mT * step + bias
