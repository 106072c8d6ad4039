"""Steering on the orchard, with the judge that counts its fruit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from wellposed.core.scene import Scene
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.results import Drawn
from wellposed.evaluation.rules.counting import Scores
from wellposed.evaluation.rules.judge import is_attached, see, seen_fruit
from wellposed.evaluation.shares import share
from wellposed.evaluation.steering import cases
from wellposed.language.description import Count, Description, Thing
from wellposed.worlds.orchard.render import render
from wellposed.worlds.orchard.scenes import KINDS, sample_scene

MARGIN = 4  # pixels between centres; a fruit is 10 to 15 wide


class Judge:
    """A Reader of fruit and its places."""

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        return [cases.arranged(see(np.asarray(image)).objects, MARGIN) for image in images]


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


def _scores_of(asked: Sequence[Description], trials: Sequence[cases.Trial]) -> Scores:
    finals = [trial.final[0] for trial in trials]
    first = scores(asked, [trial.first[0] for trial in trials])
    exact = [cases.holds(_and_no_more(request), scene) for request, scene in zip(asked, finals)]
    firsts = {f"first_{key}": first[key] for key in ("right", "exact")}
    return scores(asked, finals) | firsts | cases.effort(trials, exact)


def generated(model: DiffusionModel, asked: list[Description], seed: int, **options: Any) -> Scores:
    return _scores_of(asked, cases.generated(model, asked, seed, [Judge()], **options))


def edited(model: DiffusionModel, asked: list[Description], seed: int, **options: Any) -> Scores:
    def draw(own: range) -> Iterator[Drawn]:
        for index in own:
            before = _wrong_render(asked[index], np.random.default_rng([seed, index]))
            yield model.edit(before, cases.prompt_for(asked[index]), seed=seed + index, **options)

    return _scores_of(asked, cases.judged(model, asked, draw, [Judge()]))


def _wrong_render(request: Description, rng: np.random.Generator) -> np.ndarray:
    """A true picture of the right fruit, in which the request does not hold by any margin."""
    kinds = [cases.name_of(thing) for thing in request.objects]
    while True:
        truth = sample_scene(rng, kinds, [False] * len(kinds))
        fruits = [seen_fruit(fruit.kind, fruit.x, fruit.y, fruit.attached) for fruit in truth.fruits]
        if not cases.holds(request, cases.arranged(fruits, margin=0)):
            return render(truth, rng)
