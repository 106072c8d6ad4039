"""Semantic equivalence and retrieval, for anything that can match descriptions to a picture."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from wellposed.core.relation_model import RelationModel
from wellposed.evaluation.judges.judge import Judge
from wellposed.evaluation.relations.testsets import TestSet
from wellposed.evaluation.shares import share
from wellposed.fitting.cluster import Cluster
from wellposed.language.description import Description
from wellposed.language.variations import converse, inverted, is_reversible
from wellposed.pixels.model import PixelModel

type Scores = dict[str, Any]
type Reader = Callable[[Image.Image, list[Description]], Sequence[tuple[bool, float]]]
"""For each description, whether it is refused, and its energy. Lower is better."""


def model_reader(model: RelationModel) -> Reader:
    """It reads any picture, even of another world, so that a zero-shot test is possible."""

    def read(image: Image.Image, descriptions: list[Description]) -> list[tuple[bool, float]]:
        if isinstance(model, PixelModel):  # as in the paper, its energies rank without its reader's help
            return [(False, energy) for energy in model.energies(image, descriptions)]
        return [(not holds, energy) for holds, energy in model.match(image, descriptions)]

    return read


def judge_reader(judge: Judge) -> Reader:
    def read(image: Image.Image, descriptions: list[Description]) -> list[tuple[bool, float]]:
        (sight,) = judge.see([image])
        return [(False, sight.doubt(description)) for description in descriptions]

    return read


def equivalence(read: Reader, test: TestSet, seed: int, cluster: Cluster) -> Scores:
    """A description and its converse wording must both beat a false one, by more than they differ."""
    outcomes = []
    words = test.vocabulary
    for index in cluster.progress(cluster.share(len(test.images)), "equivalence"):
        true = test.descriptions[index]
        if not is_reversible(true, words):
            continue
        false = inverted(true, words, int(np.random.default_rng([seed, index]).integers(len(true.facts))))
        costs = read(test.images[index], [true, converse(true, words), false])
        one, other, wrong = (energy for _, energy in costs)
        lead = wrong - max(one, other)
        outcomes.append(abs(one - other) < lead)
    outcomes = cluster.gather(outcomes)
    return {"n": len(outcomes), "accuracy": share(outcomes)}


def retrieval(read: Reader, test: TestSet, size: int, seed: int, cluster: Cluster) -> Scores:
    """Whether the best of a gallery of `size` is true. A tie with a false description is a miss."""
    outcomes = []
    words = test.vocabulary
    for index in cluster.progress(cluster.share(len(test.images)), "retrieval"):
        own = test.descriptions[index]
        twins = [inverted(own, words, k) for k in range(len(own.facts)) if is_reversible(own, words)]
        order = np.random.default_rng([seed, index]).permutation(len(test.descriptions))[:size]
        gallery = [own, *twins, *(test.descriptions[other] for other in order if other != index)][:size]
        costs = read(test.images[index], gallery)
        best = min(costs)
        winners = (description for description, cost in zip(gallery, costs) if cost == best)
        outcomes.append((all(test.is_true(index, winner) for winner in winners), len(gallery)))
    hits, sizes = zip(*cluster.gather(outcomes))
    return {"n": len(hits), "gallery": max(sizes), "top_1": share(hits)}
