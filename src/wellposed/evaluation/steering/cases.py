"""Requests over named things, and the scenes in which a judge has found those things."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from wellposed.core.matching import Matcher
from wellposed.core.scene import Reader, Scene, SeenObject
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.results import Drawn
from wellposed.evaluation.rules.counting import Scores
from wellposed.evaluation.rules.judge import NOUN
from wellposed.evaluation.shares import share
from wellposed.fitting.cluster import Cluster
from wellposed.language.description import Description, Fact, Thing
from wellposed.language.wording import open_vocabulary

# The judges' own meanings: the way from the object to the subject, where y points down.
WAYS = {"left": (-1, 0), "right": (1, 0), "above": (0, -1), "below": (0, 1)}


class Trial(NamedTuple):
    """One request's picture, as each judge saw it. The judges have no say in which picture is kept."""

    first: list[Scene]  # the first try
    final: list[Scene]
    tries: int
    passed: bool | None  # by the model's own checker, if one read it
    seconds: float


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
    words = open_vocabulary()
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


def arranged(things: Sequence[SeenObject], margin: float) -> Scene:
    """A relation counts only if it holds between all things of its two kinds, so a spare one cannot help."""
    kinds = np.array([thing.attributes.get(NOUN) for thing in things])
    is_alike: np.ndarray = np.equal.outer(kinds, kinds)
    odds = {}
    for relation, lead in leads(things).items():
        odds[relation] = np.zeros_like(lead)
        for subject, other in np.ndindex(lead.shape):
            least = lead[is_alike[subject]][:, is_alike[other]].min()
            odds[relation][subject, other] = least - margin
    return Scene(tuple(things), odds)


def holds(request: Description, scene: Scene) -> bool:
    return Matcher(scene, open_vocabulary()).assign(request).finding.holds


def all_present(request: Description, scene: Scene) -> bool:
    return holds(replace(request, facts=()), scene)


def generated(
    model: DiffusionModel, asked: Sequence[Description], seed: int, judges: Sequence[Reader], **options: Any
) -> list[Trial]:
    """One picture a request. A picture that the safety checker blackens counts as a failure."""

    def draw(own: range) -> Iterator[Drawn]:
        return model.stream([prompt_for(asked[index]) for index in own], seed=seed + own.start, **options)

    return judged(model, asked, draw, judges)


def judged(
    model: DiffusionModel,
    asked: Sequence[Description],
    draw: Callable[[range], Iterator[Drawn]],
    judges: Sequence[Reader],
) -> list[Trial]:
    """`draw` gives the pictures of this process's share of the requests."""
    cluster = Cluster(model.device)
    # Other programs do not count in a CPU's time, but waiting for a GPU must.
    clock = time.process_time if model.device.type == "cpu" else time.perf_counter
    own = cluster.share(len(asked))
    trials = []
    start = clock()
    for index, drawn in cluster.progress(zip(own, draw(own) if own else ()), "pictures", len(own)):
        seconds = clock() - start
        things = [asked[index].objects]
        final = [judge.read([drawn.image], things)[0] for judge in judges]
        first = final if drawn.first is None else [judge.read([drawn.first], things)[0] for judge in judges]
        trials.append(Trial(first, final, drawn.tries, drawn.ok if drawn.checked else None, seconds))
        start = clock()
    return cluster.gather(trials)


def effort(trials: Sequence[Trial], right: Sequence[bool]) -> Scores:
    """What the retries took, and how often the checker passed a picture that the judge did not."""
    scores: Scores = {"tries": fmean(trial.tries for trial in trials)}
    if any(trial.passed is not None for trial in trials):
        scores["ok"] = share(bool(trial.passed) for trial in trials)
        scores["wrongly_ok"] = share(bool(trial.passed) and not ok for trial, ok in zip(trials, right))
    return {**scores, "seconds": fmean(trial.seconds for trial in trials), "pictures": len(trials)}
