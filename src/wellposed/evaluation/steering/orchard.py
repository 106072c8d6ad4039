"""Steering on the orchard, with the judge that counts its fruit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from PIL import Image

from wellposed.core.scene import Scene, SeenObject
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.sampling import Options
from wellposed.evaluation.rules.counting import Scores
from wellposed.evaluation.rules.judge import NOUN, is_attached, see, seen_fruit
from wellposed.evaluation.shares import share
from wellposed.evaluation.steering import cases
from wellposed.fitting.cluster import Cluster
from wellposed.language.description import Count, Description, Thing
from wellposed.worlds.orchard.render import render
from wellposed.worlds.orchard.scenes import KINDS, sample_scene

MARGIN = 4  # pixels between centres; a fruit is 10 to 15 wide


class Judge:
    """A Reader of fruit and its places."""

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        return [arranged(see(np.asarray(image)).objects, MARGIN) for image in images]


def arranged(fruits: Sequence[SeenObject], margin: float) -> Scene:
    """A relation counts only if it holds between all fruits of its two kinds, so a spare one cannot help."""
    kinds = np.array([fruit.attributes.get(NOUN) for fruit in fruits])
    odds = {}
    for relation, lead in cases.leads(fruits).items():
        odds[relation] = np.zeros_like(lead)
        for subject, other in np.ndindex(lead.shape):
            least = lead[np.ix_(kinds == kinds[subject], kinds == kinds[other])].min()
            odds[relation][subject, other] = least - margin
    return Scene(tuple(fruits), odds)


def requests(relations: int, n: int, seed: int) -> list[Description]:
    rng = np.random.default_rng([seed, relations])
    return [cases.sample_request(rng, list(KINDS), relations) for _ in range(n)]


def scores(asked: Sequence[Description], scenes: Sequence[Scene]) -> Scores:
    return {
        "right": share(map(cases.holds, asked, scenes, strict=True)),
        "present": share(map(cases.all_present, asked, scenes, strict=True)),
        "exact": share(map(cases.holds, map(_and_no_more, asked), scenes, strict=True)),
        "attached": share(is_attached(fruit) for scene in scenes for fruit in scene.objects),
        "pictures": len(scenes),
    }


def _and_no_more(request: Description) -> Description:
    return replace(request, counts=(Count(Thing(), most=len(request.objects)),))


def generated(
    model: DiffusionModel, asked: list[Description], seed: int, **options: Unpack[Options]
) -> Scores:
    return scores(asked, cases.draw_and_read(model, asked, seed, Judge(), **options))


def edited(model: DiffusionModel, asked: list[Description], seed: int, **options: Any) -> Scores:
    cluster = Cluster(model.device)
    scenes = []
    for index in cluster.progress(cluster.share(len(asked)), "edits"):
        request = asked[index]
        before = _wrong_render(request, np.random.default_rng([seed, index]))
        result = model.edit(before, cases.prompt_for(request), seed=seed + index, **options)
        scenes += Judge().read([result.image], [request.objects])
    return scores(asked, cluster.gather(scenes))


def _wrong_render(request: Description, rng: np.random.Generator) -> np.ndarray:
    """A true picture of the right fruit, in which the request does not hold by any margin."""
    kinds = [cases.name_of(thing) for thing in request.objects]
    while True:
        truth = sample_scene(rng, kinds, [False] * len(kinds))
        fruits = [seen_fruit(fruit.kind, fruit.x, fruit.y, fruit.attached) for fruit in truth.fruits]
        if not cases.holds(request, arranged(fruits, margin=0)):
            return render(truth, rng)
