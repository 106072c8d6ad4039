"""Steering on the orchard, with the judge that counts its fruit."""

from collections.abc import Sequence
from itertools import count
from typing import Any, Unpack

import numpy as np

from wellposed.diffusion.model import DiffusionModel, Options
from wellposed.evaluation.rules.counting import Scores
from wellposed.evaluation.rules.judge import SeenFruit, see
from wellposed.evaluation.shares import share
from wellposed.evaluation.steering.cases import Places, Request, findings
from wellposed.fitting.cluster import Cluster
from wellposed.worlds.orchard.render import render
from wellposed.worlds.orchard.scenes import KINDS, sample_scene

MARGIN = 4  # pixels between centres; a fruit is 10 to 15 wide


def requests(relations: int, n: int, seed: int) -> list[Request]:
    rng = np.random.default_rng([seed, relations])
    return [Request.sample(rng, [*KINDS], relations) for _ in range(n)]


def _places(fruits: Sequence[Any]) -> Places:
    return {kind: [(f.x, f.y) for f in fruits if f.kind == kind] for kind in KINDS}


def _scores(asked: Sequence[Request], found: Sequence[Sequence[SeenFruit]]) -> Scores:
    right = [request.is_right(_places(fruits), MARGIN) for request, fruits in zip(asked, found)]
    return {
        "right": share(right),
        "present": share(request.is_present(_places(fruits)) for request, fruits in zip(asked, found)),
        "exact": share(ok and len(f) == len(request.things) for ok, request, f in zip(right, asked, found)),
        "attached": share(fruit.attached for fruits in found for fruit in fruits),
        "pictures": len(found),
    }


def generated(model: DiffusionModel, asked: list[Request], seed: int, **options: Unpack[Options]) -> Scores:
    return _scores(asked, findings(model, asked, seed, lambda _, image: see(np.asarray(image)), **options))


def edited(model: DiffusionModel, asked: list[Request], seed: int, **options: Any) -> Scores:
    """Each starts from a true render of the right fruit, in which the request does not hold."""
    cluster, found = Cluster(model.device), []
    for index in cluster.progress(cluster.share(len(asked)), "edits"):
        request, rng = asked[index], np.random.default_rng([seed, index])
        scenes = (sample_scene(rng, request.things, [False] * len(request.things)) for _ in count())
        scene = next(scene for scene in scenes if not request.is_right(_places(scene.fruits)))
        result = model.edit(render(scene, rng), request.text, seed=seed + index, **options)
        found.append(see(np.asarray(result.image)))
    return _scores(asked, cluster.gather(found))
