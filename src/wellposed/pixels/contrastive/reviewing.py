"""Scores a pixel model's averaged weights on held-out pictures."""

from itertools import batched, repeat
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
from wellposed.pixels.contrastive.engine import ContrastiveEngine
from wellposed.pixels.engine import REFERENCES

SHOWN = 12


class Review:
    def __init__(
        self, engine: ContrastiveEngine, held_out: Dataset, holistic: bool, cluster: Cluster, folder: Path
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
        true = self._energies(self.stated)
        false = self._energies(self.twins)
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
        samples = []
        for captions in batched(self.captions[: engine.preset.review_size], engine.at_once):
            shape = (len(captions), *self.pictures.shape[1:])
            noises = (torch.randn(size).to(engine.device) for size in repeat(shape))
            samples.append(engine.generate(*engine.conditions(captions, self.holistic), noises))
        return torch.cat(samples)


def _distance(drawn: Tensor, real: Tensor) -> float:
    """The mean distance to the nearest picture of the other set, both ways, over that among the real ones."""
    ours, theirs = (F.adaptive_avg_pool2d(pictures.cpu(), 16).flatten(1) for pictures in (drawn, real))
    apart = torch.cdist(ours, theirs)
    usual = torch.pdist(theirs).mean().clamp(min=1e-6)
    return float((apart.amin(0).mean() + apart.amin(1).mean()) / 2 / usual)
