"""Requests over named things, and what a judge's findings say of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from PIL import Image

from wellposed.diffusion.model import DiffusionModel, Options
from wellposed.fitting.cluster import Cluster

# The judge's own meanings: the axis (y points down), and the sign of the subject's lead.
WAYS = {"to the left of": (0, -1), "to the right of": (0, 1), "above": (1, -1), "below": (1, 1)}
Places = Mapping[str, Sequence[tuple[float, float]]]  # the centres found of each thing


@dataclass(frozen=True)
class Request:
    things: tuple[str, ...]
    facts: tuple[tuple[str, str, str], ...]  # subject, relation, object

    @classmethod
    def sample(cls, rng: np.random.Generator, among: Sequence[str], relations: int) -> Request:
        """Each relation brings a new thing, so every request can be met."""
        things = [among[index] for index in rng.choice(len(among), relations + 1, replace=False).tolist()]
        pairs = [(0, 1), *((new, int(rng.integers(new))) for new in range(2, len(things)))]
        return cls(tuple(things), tuple((things[a], [*WAYS][rng.integers(4)], things[b]) for a, b in pairs))

    @property
    def text(self) -> str:
        def some(thing: str) -> str:
            return f"{'an' if thing[0] in 'aeiou' else 'a'} {thing}"

        return ". ".join(
            f"{some(subject)} {relation} {f'the {other}' if index else some(other)}"
            for index, (subject, relation, other) in enumerate(self.facts)
        )

    def is_present(self, places: Places) -> bool:
        return all(places.get(thing) for thing in self.things)

    def is_right(self, places: Places, margin: float = 0.0) -> bool:
        """Everything is there, and each relation holds between all that were found of its two things."""
        return self.is_present(places) and all(
            WAYS[relation][1] * (first[WAYS[relation][0]] - second[WAYS[relation][0]]) > margin
            for subject, relation, other in self.facts
            for first in places[subject]
            for second in places[other]
        )


def findings[Finding](
    model: DiffusionModel,
    requests: Sequence[Request],
    seed: int,
    judge: Callable[[Request, Image.Image], Finding],
    **options: Unpack[Options],
) -> list[Finding]:
    """One picture a request, judged. A picture that the safety checker blackens counts as a failure."""
    cluster = Cluster(model.device)
    own = cluster.share(len(requests))
    texts = [requests[index].text for index in own]
    drawn = model.stream(texts, seed=seed + own.start, **options) if texts else iter(())
    pairs = cluster.progress(zip(own, drawn), "pictures", len(own))
    return cluster.gather([judge(requests[index], result.image) for index, result in pairs])
