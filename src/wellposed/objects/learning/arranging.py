"""The losses that teach the scene prior and the relations."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from wellposed.errors import InputError
from wellposed.language.description import UNSAID
from wellposed.objects.engine import Engine
from wellposed.objects.layouts import LEAST_NOISE, MOST_NOISE
from wellposed.objects.learning.corpus import Corpus, Sightings

SHIFT, HIDDEN = 0.07, 0.15


class NoisyScenes:
    def __init__(self, engine: Engine, corpus: Corpus, seen: Sightings) -> None:
        self.seen, self.drawn, self.device = seen, corpus.drawn, engine.device
        # With no other looks to learn from, other cameras are taken to be like its own.
        self.known = 0.95 if len(corpus) > corpus.drawn else 0.5
        self.attributes = engine.coder.best(seen.scores)
        self.latents = engine.to_latents(seen.boxes.to(engine.device)).cpu()

    def draw(self, index: Tensor, bias: float) -> tuple[Tensor, list[Tensor]]:
        """Clean latents for the objects `index` (B, N), and a scene network's inputs.

        A `bias` above 1 favours low noise. In some scenes some objects stay clean, as they do in an edit.
        """
        level = (torch.rand(len(index), 1) ** bias * math.log(MOST_NOISE / LEAST_NOISE)).exp() * LEAST_NOISE
        still = (torch.rand(len(index), 1) < 0.3) & (torch.rand(index.shape) < 0.6)
        noise = torch.where(still, LEAST_NOISE, level)
        own_camera = (self.seen.owner[index[:, 0]] < self.drawn) & (torch.rand(len(index)) < self.known)
        clean = self.latents[index]
        inputs = [
            self.attributes[index],
            clean + noise[..., None] * torch.randn_like(clean),
            noise,
            own_camera.float(),
        ]
        return clean.to(self.device), [part.to(self.device) for part in inputs]


def prior_loss(engine: Engine, corpus: Corpus, seen: Sightings) -> Callable[[], Tensor]:
    scenes, pool = NoisyScenes(engine, corpus, seen), seen.owner.unique()
    pool = torch.cat([pool, pool[pool < corpus.drawn].repeat(2)])

    def loss() -> Tensor:
        clean, inputs = scenes.draw(seen.scenes(pool, 640)[1], 1.0)
        noise = inputs[2]
        return ((engine.prior(*inputs) - clean).square().mean(2) * (1 + noise**-2)).mean()

    return loss


def relations_loss(engine: Engine, corpus: Corpus, seen: Sightings) -> Callable[[], Tensor]:
    scenes = NoisyScenes(engine, corpus, seen)
    index, probability, share = seen.match(corpus.named, engine.coder)
    facts = corpus.facts[corpus.facts[:, 0] < len(index)]
    picture, ends = facts[:, :1], facts[:, 1:3]
    slots = index[picture, ends] - seen.starts[picture]
    clear = ((probability > 0.05) & (share > 0.8))[picture, ends].all(1) & (slots[:, 0] != slots[:, 1])
    if not clear.any():
        raise InputError(
            "No caption's objects could be told apart in its picture. Check them, or raise --effort."
        )
    pool, facts = picture[clear, 0], torch.cat([slots, facts[:, 3:]], 1)[clear]

    def loss() -> Tensor:
        chosen, objects = seen.scenes(pool, 800)
        attributes, z, *rest = scenes.draw(objects, 1.6)[1]
        # Shifting the scene and hiding attributes keep the network from memorising which fact was stated.
        z = z + (SHIFT * torch.randn(len(z), 1, 3) * torch.tensor([1, 1, 0.2])).to(z)
        attributes = attributes.masked_fill((torch.rand(attributes.shape) < HIDDEN).to(z.device), UNSAID)
        odds = engine.relations(attributes, z, *rest)
        return engine.relations.loss(odds, facts[chosen].to(engine.device))

    return loss
