"""Counts right fruit, and fruit that obeys each rule, in a model's orchard pictures. Tests the judge too."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from tqdm import tqdm

from wellposed.core.scene import Scene
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.rule import Rules
from wellposed.errors import InputError
from wellposed.evaluation.rules.judge import NOUN, OBEYS, is_attached, see, sun_side
from wellposed.evaluation.shares import share
from wellposed.fitting.cluster import Cluster
from wellposed.worlds.orchard.captions import prompt
from wellposed.worlds.orchard.make import MOST_SUNLESS
from wellposed.worlds.orchard.render import STUB, render
from wellposed.worlds.orchard.scenes import (
    KINDS,
    MOST_FRUIT,
    SEEN,
    SIZE,
    UNSEEN,
    sample_kinds,
    sample_scene,
)

MOST_PICTURES = 10_000  # a cell
KEYS = {"stalk": "attached", "shadow": "shadows"}  # of the share of fruit that obeys each rule

type Scores = dict[str, float | None]
type Case = tuple[Sequence[str], Scene]  # the kinds that were asked for, and what the judge saw


def require_countable(model: DiffusionModel, n: int, seed: int) -> None:
    if model.side != SIZE:
        raise InputError(
            f"The judge reads the orchard only, and {model.name} is another model. Try `rule compare`."
        )
    require_cell(n, seed)


def require_cell(n: int, seed: int) -> None:
    if not (0 < n <= MOST_PICTURES and 0 <= seed < 2**32):
        raise InputError(
            f"Counting takes 1 to {MOST_PICTURES:,} pictures a cell, and a seed from 0 to 2^32 - 1."
        )


@lru_cache(maxsize=2)
def rules_in(model: DiffusionModel) -> tuple[str, ...]:
    """The rules of the world that it draws. Shadows can be judged only if its pictures have a sun."""
    drawn = model.stream(prompt(SEEN[:1]), 4, steering=0)
    has_sun = sum(sun_side(np.asarray(result.image)) != 0 for result in drawn) >= 2
    return tuple(KEYS) if has_sun else ("stalk",)


def most_fruit(model: DiffusionModel) -> int:
    """In one picture of its world."""
    return MOST_FRUIT if "shadow" in rules_in(model) else MOST_SUNLESS


def obeying(model: DiffusionModel, scenes: Sequence[Scene]) -> Scores:
    """For each rule of the model's world, the share of all the fruit that obeys it."""
    fruits = [fruit for scene in scenes for fruit in scene.objects]
    return {KEYS[name]: share(map(OBEYS[name], fruits)) for name in rules_in(model)}


def requests(among: Sequence[str], n: int, seed: int, most: int = MOST_FRUIT) -> list[list[str]]:
    """At least `n` lists of kinds: equal numbers with one fruit, two, and so on up to `most`."""
    rng = np.random.default_rng([seed, *map(list(KINDS).index, among)])
    return [sample_kinds(rng, count, among) for _ in range(0, n, most) for count in range(1, most + 1)]


def count(
    model: DiffusionModel,
    n: int,
    seed: int,
    rules: Rules = (),
    wording: Callable[[str], str] = str,
) -> Scores:
    """One method's scores. Every method gets the same requests and the same noise for a seed."""
    scores: Scores = {}
    everything: list[Case] = []
    cluster = Cluster(model.device)
    for name, among in {"seen": SEEN, "unseen": UNSEEN}.items():
        asked = requests(among, n, seed, most_fruit(model))
        own = cluster.share(len(asked))
        texts = [wording(prompt(asked[index])) for index in own]
        first = seed * 2 * MOST_PICTURES + own.start
        drawn = model.stream(texts, seed=first, rules=rules, steering=0) if texts else iter(())
        numbered = zip(own, tqdm(drawn, name, len(own), leave=False))
        cases: list[Case] = cluster.gather(
            [(asked[index], see(np.asarray(result.image))) for index, result in numbered if result.ok]
        )
        everything += cases
        scenes = [scene for _, scene in cases]
        for key, fruit_share in obeying(model, scenes).items():
            scores[name if key == "attached" else f"{key}_{name}"] = fruit_share
        for rule in rules_in(model):
            whole = (scene.objects and all(map(OBEYS[rule], scene.objects)) for scene in scenes)
            scores[f"all_{KEYS[rule]}_{name}"] = share(whole)
        scores[f"identity_{name}"] = identity(cases)
    exact = share(Counter(kinds) == _kinds_in(scene) for kinds, scene in everything)
    return {**scores, "identity": identity(everything), "exact": exact, "pictures": len(everything)}


def _kinds_in(scene: Scene) -> Counter[str]:
    return Counter(fruit.attributes.get(NOUN, "blob") for fruit in scene.objects)


def identity(cases: Sequence[Case]) -> float | None:
    """The share of fruit that is as asked. A missing, wrong or extra fruit counts against it."""
    if not cases:
        return None
    right = sum((Counter(kinds) & _kinds_in(scene)).total() for kinds, scene in cases)
    return right / sum(max(len(kinds), len(scene.objects)) for kinds, scene in cases)


def judge_scores(n: int, seed: int) -> Scores:
    """The judge on true renders: of hanging fruit, of loose fruit, and of stalks with a gap of two pixels."""
    rng = np.random.default_rng([seed, 7919])
    verdicts: dict[str, list[bool]] = {"accepts_attached": [], "accepts_loose": [], "accepts_cut_stalk": []}
    cases: list[Case] = []
    for index, kinds in enumerate(requests(tuple(KINDS), n, seed)):
        scene = sample_scene(rng, kinds, [True] * len(kinds))
        fallen = replace(scene, fruits=tuple(replace(fruit, attached=False) for fruit in scene.fruits))
        hanging = render(scene, np.random.default_rng([seed, index]))
        loose = render(fallen, np.random.default_rng([seed, index]))
        cut = hanging.copy()
        for fruit in scene.fruits:
            row = int(rng.uniform(float(scene.branch.y(fruit.x)) + 4, fruit.top - STUB - 2))
            cut[row : row + 2] = loose[row : row + 2]
        for outcomes, picture in zip(verdicts.values(), (hanging, loose, cut)):
            seen = see(picture)
            cases.append((kinds, seen))
            outcomes += map(is_attached, seen.objects)
    shares = {name: share(outcomes) for name, outcomes in verdicts.items()}
    return {**shares, "identity": identity(cases), "fruits": len(verdicts["accepts_attached"])}
