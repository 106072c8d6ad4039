"""Requests over named things, and the scenes in which a judge has found those things."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Unpack

import numpy as np

from wellposed.core.matching import Matcher
from wellposed.core.scene import Reader, Scene, SeenObject
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.sampling import Options
from wellposed.evaluation.rules.judge import NOUN
from wellposed.fitting.cluster import Cluster
from wellposed.language.description import Description, Fact, Thing
from wellposed.language.vocabulary import Vocabulary

# The judges' own meanings: the way from the object to the subject, where y points down.
WAYS = {"left": (-1, 0), "right": (1, 0), "above": (0, -1), "below": (0, 1)}


@cache
def _vocabulary() -> Vocabulary:
    return Vocabulary.load("photos")


def named(name: str) -> Thing:
    return Thing(((NOUN, name),))


def name_of(thing: Thing) -> str:
    return dict(thing.values)[NOUN]


def sample_request(rng: np.random.Generator, among: Sequence[str], relations: int) -> Description:
    """Each relation brings a new thing, so every request can be met."""
    chosen = rng.choice(len(among), relations + 1, replace=False).tolist()
    pairs = [(0, 1), *((new, int(rng.integers(new))) for new in range(2, len(chosen)))]
    facts = tuple(Fact(list(WAYS)[rng.integers(len(WAYS))], pair) for pair in pairs)
    return Description(tuple(named(among[index]) for index in chosen), facts)


def prompt_for(request: Description) -> str:
    words = _vocabulary()
    sentences: list[str] = []
    for fact in request.facts:
        subject, other = (request.objects[index] for index in fact.arguments)
        other_phrase = f"the {name_of(other)}" if sentences else _some(other)
        sentences.append(f"{_some(subject)} {words.relation_phrase(fact.predicate)} {other_phrase}")
    return ". ".join(sentences)


def _some(thing: Thing) -> str:
    """VISOR puts an article before every name, "skis" too."""
    name = name_of(thing)
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def leads(objects: Iterable[SeenObject]) -> dict[str, np.ndarray]:
    """For each relation, by how many pixels each object's centre lies that way from each other's."""
    centres = np.array([(item.x, item.y) for item in objects]).reshape(-1, 2)
    offsets = centres[:, None] - centres[None]
    return {relation: offsets @ way for relation, way in WAYS.items()}


def holds(request: Description, scene: Scene) -> bool:
    return Matcher(scene, _vocabulary()).assign(request).finding.holds


def all_present(request: Description, scene: Scene) -> bool:
    return holds(replace(request, facts=()), scene)


def draw_and_read(
    model: DiffusionModel,
    requests: Sequence[Description],
    seed: int,
    judge: Reader,
    **options: Unpack[Options],
) -> list[Scene]:
    """One picture a request, judged. A picture that the safety checker blackens counts as a failure."""
    cluster = Cluster(model.device)
    own = cluster.share(len(requests))
    prompts = [prompt_for(requests[index]) for index in own]
    drawn = model.stream(prompts, seed=seed + own.start, **options) if prompts else iter(())
    scenes = []
    for index, result in cluster.progress(zip(own, drawn), "pictures", len(own)):
        scenes += judge.read([result.image], [requests[index].objects])
    return cluster.gather(scenes)
