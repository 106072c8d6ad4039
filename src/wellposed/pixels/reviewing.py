"""Scores a pixel model's averaged weights on held-out pictures, and sets the threshold of their verdicts."""

from itertools import batched
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.datasets import Dataset
from wellposed.fitting.cluster import Cluster
from wellposed.io.images import grid, write_png
from wellposed.language.description import Description
from wellposed.language.variations import affirmed, clauses, twin
from wellposed.nn.layers import to_float, to_image
from wellposed.pixels.engine import REFERENCES, Engine

SHOWN = 12
# Twins may be true by chance, so losing a true caption counts for this many times more than admitting a twin.
WEIGHT_OF_TRUE = 3


class Review:
    def __init__(
        self, engine: Engine, held_out: Dataset, holistic: bool, cluster: Cluster, folder: Path
    ) -> None:
        self.engine = engine
        self.holistic = holistic
        self.cluster = cluster
        self.folder = folder
        self.pictures = to_float(torch.from_numpy(held_out.pictures).to(engine.device))
        self.captions = [affirmed(description) for description in held_out.descriptions]
        self.stated = [clauses(caption)[0] for caption in self.captions]
        rng = np.random.default_rng(0)
        self.twins = [twin(clause, engine.vocabulary, rng) for clause in self.stated]

    def __call__(self, step: int) -> list[float]:
        """How often a caption beats its twin, and how far samples are from the held-out pictures."""
        engine = self.engine
        engine.references.copy_(engine.embedding((self.stated * REFERENCES)[:REFERENCES]))
        levels = engine.levels(self.pictures)
        true = self._energies(self.stated) - levels
        false = self._energies(self.twins) - levels
        engine.threshold.copy_(_best_threshold(true, false))
        drawn = self._samples()
        if self.cluster.leads:
            rows = {f"step {step}": drawn, "held out, with the same captions": self.pictures}
            sheet = grid(
                [(text, [to_image(picture) for picture in row[:SHOWN]]) for text, row in rows.items()]
            )
            write_png(self.folder / f"{step:06}.png", sheet)
        return [float((true < false).float().mean()), _distance(drawn, self.pictures)]

    def _energies(self, descriptions: list[Description]) -> Tensor:
        owner = torch.arange(len(self.pictures), device=self.engine.device)
        return self.engine.score(self.pictures, self.engine.embedding(descriptions), owner)

    def _samples(self) -> Tensor:
        engine = self.engine
        steps = engine.preset.sampling_steps
        samples = []
        for captions in batched(self.captions[: engine.preset.review_size], engine.at_once):
            start = engine.starts(torch.randn(len(captions), *self.pictures.shape[1:]).to(engine.device))
            noises = (torch.randn(start.shape).to(start) for _ in range(steps))
            conditions, owner = engine.conditions(captions, self.holistic)
            samples.append(engine.sample(start, conditions, owner, steps, noises))
        return torch.cat(samples)


def _best_threshold(true: Tensor, false: Tensor) -> Tensor:
    """The energy that best parts the two, halfway between its neighbours."""
    ordered = torch.cat([true, false]).sort()
    gains = torch.where(ordered.indices < len(true), WEIGHT_OF_TRUE, -1).cumsum(0)
    last_admitted = int(gains.argmax())
    return ordered.values[last_admitted : last_admitted + 2].mean()


def _distance(drawn: Tensor, real: Tensor) -> float:
    """The mean distance to the nearest picture of the other set, both ways, over that among the real ones."""
    ours, theirs = (F.adaptive_avg_pool2d(pictures.cpu(), 16).flatten(1) for pictures in (drawn, real))
    apart = torch.cdist(ours, theirs)
    usual = torch.pdist(theirs).mean().clamp(min=1e-6)
    return float((apart.amin(0).mean() + apart.amin(1).mean()) / 2 / usual)
