"""The baseline: OWL-ViT at its full size, each phrase's surest box, one threshold, and geometry alone."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from PIL import Image

from wellposed.core.boxes import BoxRelations
from wellposed.core.model import working
from wellposed.core.scene import Features, Finding, Scene, SeenObject
from wellposed.io.locating import DETECTOR
from wellposed.language.description import Thing
from wellposed.photos.detectors import OpenDetector

THRESHOLD = 0.07
SIDE = 768


class PlainReader:
    """It sees one thing for each phrase, so it cannot count."""

    def __init__(self, device: torch.device) -> None:
        self.detector = OpenDetector(DETECTOR, 1.0, device)
        with torch.random.fork_rng(devices=[]):
            self.geometry = BoxRelations(["near"])  # untaught, so it corrects nothing
        self.vector = cache(lambda phrase: self.detector.embed([phrase])[0].numpy())

    def features(self, images: Sequence[Image.Image]) -> list[Features]:
        with working(self.detector.device):
            squares = [image.resize((SIDE, SIDE), Image.Resampling.BICUBIC) for image in images]
            return [self.detector.look(square)._asdict() for square in squares]

    def scenes(self, features: Sequence[Features], things: Sequence[Thing]) -> list[Scene]:
        with working(self.detector.device):
            return [self._scene(own, things) for own in features]

    def _scene(self, features: Features, things: Sequence[Thing]) -> Scene:
        objects = []
        for thing in things:
            phrase = " ".join(value for _, value in reversed(thing.values))
            logits = features["weights"] @ self.vector(phrase) + features["bias"]
            energy = float(np.logaddexp(0, -logits.max()))
            findings = dict.fromkeys(thing.values, Finding(True, 0.0))
            findings[thing.values[0]] = Finding(math.exp(-energy) > THRESHOLD, energy)
            left, top, right, bottom = features["boxes"][logits.argmax()].tolist()
            box = (left, top, right, bottom)
            objects.append(
                SeenObject(dict(thing.values), (left + right) / 2, (top + bottom) / 2, box, findings)
            )
        boxes = torch.tensor([item.box for item in objects])
        odds = self.geometry.odds(*torch.broadcast_tensors(boxes[:, None], boxes[None]))
        return Scene(tuple(objects), {name: table.numpy() for name, table in odds.items()})
