"""The losses that teach the scene prior and the relations."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from wellposed.errors import InputError
from wellposed.language.description import UNSAID
from wellposed.objects.engine import Engine
from wellposed.objects.layouts import LEAST_NOISE, MOST_NOISE, Scenes
from wellposed.objects.learning.corpus import Corpus, Sightings

SHIFT = 0.07  # of a whole scene, in latent units
HIDDEN = 0.15  # the share of attributes that are withheld
NOT_STATED = -1
UNSURE = -2
OBJECTS_IN_BATCH = {1: 600, 2: 400, 3: 240}  # by arity


class NoisyScenes:
    def __init__(self, engine: Engine, corpus: Corpus, seen: Sightings) -> None:
        self.seen = seen
        self.drawn = corpus.drawn
        self.device = engine.device
        # With no other looks to learn from, other cameras are taken to be like its own.
        self.known = 0.95 if len(corpus) > corpus.drawn else 0.5
        self.attributes = engine.coder.best(seen.scores)
        self.latents = engine.to_latents(seen.boxes.to(engine.device)).cpu()

    def draw(self, index: Tensor, bias: float) -> tuple[Tensor, Scenes]:
        """Clean latents for the objects `index` (B, N), and the same with noise.

        A `bias` above 1 favours low noise. In some scenes some objects stay clean, as they do in an edit.
        """
        level = (torch.rand(len(index), 1) ** bias * math.log(MOST_NOISE / LEAST_NOISE)).exp() * LEAST_NOISE
        still = (torch.rand(len(index), 1) < 0.3) & (torch.rand(index.shape) < 0.6)
        noise = torch.where(still, LEAST_NOISE, level)
        own_camera = (self.seen.owner[index[:, 0]] < self.drawn) & (torch.rand(len(index)) < self.known)
        clean = self.latents[index]
        noisy = clean + noise[..., None] * torch.randn_like(clean)
        parts = (self.attributes[index], noisy, noise, own_camera.float())
        return clean.to(self.device), Scenes(*(part.to(self.device) for part in parts))


def prior_loss(engine: Engine, corpus: Corpus, seen: Sightings) -> Callable[[], Tensor]:
    source = NoisyScenes(engine, corpus, seen)
    pool = seen.owner.unique()
    pool = torch.cat([pool, pool[pool < corpus.drawn].repeat(2)])

    def loss() -> Tensor:
        clean, scenes = source.draw(seen.scenes(pool, 640)[1], 1.0)
        return ((engine.prior(scenes) - clean).square().mean(2) * (1 + scenes.noise**-2)).mean()

    return loss


def _partly_hidden(scenes: Scenes) -> Scenes:
    """Hiding attributes keeps a network from memorising which fact was stated of which scene."""
    hidden = (torch.rand(scenes.attributes.shape) < HIDDEN).to(scenes.attributes.device)
    return scenes._replace(attributes=scenes.attributes.masked_fill(hidden, UNSAID))


def _placed(engine: Engine, names: list[str], corpus: Corpus, seen: Sightings) -> tuple[Tensor, Tensor]:
    facts, sure = seen.place(corpus.facts(names), corpus.named, engine.coder)
    if not sure.any():
        raise InputError(
            f"In no caption with {' or '.join(map(repr, names))} could the objects be told apart in its "
            "picture. Check them, or raise --effort."
        )
    return facts, sure


def relations_loss(engine: Engine, corpus: Corpus, seen: Sightings) -> Callable[[], Tensor]:
    source = NoisyScenes(engine, corpus, seen)
    facts, sure = _placed(engine, engine.directed, corpus, seen)
    facts = facts[sure]

    def loss() -> Tensor:
        chosen, objects = seen.scenes(facts[:, 0], 800)
        _, scenes = source.draw(objects, 1.6)
        shift = SHIFT * torch.randn(len(objects), 1, 3) * torch.tensor([1, 1, 0.2])
        scenes = _partly_hidden(scenes._replace(latents=scenes.latents + shift.to(engine.device)))
        return engine.relations.loss(engine.relations(scenes), facts[chosen, 1:].to(engine.device))

    return loss


def predicates_loss(engine: Engine, key: str, corpus: Corpus, seen: Sightings) -> Callable[[], Tensor]:
    """For one of `engine.predicates`. Captions that say nothing of a relation teach it too."""
    source = NoisyScenes(engine, corpus, seen)
    network = engine.network(key)
    names = engine.predicate_names[key]
    facts, sure = _placed(engine, names, corpus, seen)
    # For each picture and relation: the stated objects' index in the network's flattened table.
    stated = torch.full((len(seen.counts), len(names)), NOT_STATED)
    for (picture, *slots, relation), is_sure in zip(facts.tolist(), sure.tolist()):
        flat = sum(slot * int(seen.counts[picture]) ** place for place, slot in enumerate(reversed(slots)))
        stated[picture, relation] = flat if is_sure else UNSURE
    usable = seen.counts >= network.arity
    speaking = (usable & (stated >= 0).any(1)).nonzero()[:, 0]
    # Where few captions state these relations, those that do are drawn more often.
    repeats = int(usable.sum()) // (2 * len(speaking))
    pool = torch.cat([usable.nonzero()[:, 0], speaking.repeat(repeats)])

    def loss() -> Tensor:
        chosen, objects = seen.scenes(pool, OBJECTS_IN_BATCH[network.arity])
        table = network.table(_partly_hidden(source.draw(objects, 1.6)[1]))
        wanted = stated[pool[chosen]]
        wanted = wanted.masked_fill(wanted == NOT_STATED, objects.shape[1] ** network.arity)
        return network.loss(table, wanted.to(engine.device))

    return loss
