"""Whether `rule learn` tells a rule that took from one that did not, beside the orchard's judge.

python benchmarks/rule_verdicts.py [--model M] [--cases NAME...] [--seeds S...] [--rate R] [--steps N]

It prints each verdict, with what the judge counts in pictures drawn with that rule, and then the totals.
"""

import json
import tempfile
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch

import wellposed
from wellposed.core.model import working
from wellposed.diffusion import latents
from wellposed.diffusion.rules import evidence
from wellposed.diffusion.rules.objective import Objective
from wellposed.diffusion.rules.photos import read_photos
from wellposed.diffusion.rules.samples import Samples
from wellposed.evaluation.rules.counting import obeying, requests
from wellposed.evaluation.rules.judge import see
from wellposed.evaluation.rules.protocol import PHOTOS, UNRELATED
from wellposed.evaluation.shares import share
from wellposed.worlds.orchard.captions import prompt
from wellposed.worlds.orchard.render import render
from wellposed.worlds.orchard.rules import RULES
from wellposed.worlds.orchard.scenes import KINDS, SEEN, SIZE, sample_scene

SCENE = RULES["stalk"].scene
LOW = 44  # pixels from the top
# No words say where fruit is, and the model draws it loose anyway, so these photos can teach nothing.
UNTEACHABLE = {
    "left": lambda fruit: fruit.x < SIZE / 2 - 3,
    "low": lambda fruit: fruit.y > LOW,
    "loose": lambda fruit: True,
}
CASES = (*RULES, *UNTEACHABLE, "untrained", "random")
PICTURES = 24


def photos_of(case: str, seed: int) -> list[np.ndarray]:
    """Untrained and random vectors are tested on each rule's photos in turn."""
    if case not in UNTEACHABLE:
        return RULES[case if case in RULES else list(RULES)[seed % len(RULES)]].photos(seed)
    rng = np.random.default_rng([seed, CASES.index(case)])
    pictures = []
    while len(pictures) < PHOTOS:
        turn, place = divmod(len(pictures), len(SEEN))
        count = 1 + (turn + place) % (4 if case == "loose" else 2)
        scene = sample_scene(rng, [SEEN[place]] * count, [False] * count, [False] * count)
        if all(map(UNTEACHABLE[case], scene.fruits)):
            pictures.append(render(scene, rng))
    return pictures


def rule_of(model: wellposed.DiffusionModel, case: str, seed: int, **settings: Any) -> wellposed.Rule:
    pictures = photos_of(case, seed)
    lesson = {"scene": SCENE, "description": UNRELATED, "seed": seed}
    if case in (*RULES, *UNTEACHABLE):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "rule.safetensors")
            return wellposed.learn_rule(pictures, out, model=model, previews=0, **lesson, **settings)
    photos = read_photos(pictures, model.side, model.multiple)
    with working(model.device):
        (vectors,) = model.text.summarize(UNRELATED, 6)
        if case == "random":  # and as long as learned ones grow
            vectors = torch.randn(vectors.shape, generator=torch.Generator().manual_seed(seed))
        encoded = latents.encode(model.pipeline, [photo.image for photo in photos])
        moments = {str(number): each for number, each in enumerate(encoded)}
        samples = Samples(photos, moments, wellposed.RuleSettings(**lesson, held_out=2), 1000)
        found = evidence.gather(Objective(model.pipeline, 0), samples, (vectors,), 32, lambda: None)
    return wellposed.Rule("rule", (vectors,), found.to_json())


def judged(model: wellposed.DiffusionModel, rule: wellposed.Rule, seed: int) -> dict[str, Any]:
    texts = [prompt(kinds) for kinds in requests(tuple(KINDS), PICTURES, seed)]
    drawn = model.stream(texts, seed=seed * PICTURES, rules=rule, steering=0)
    scenes = [see(np.asarray(result.image)) for result in drawn]
    fruits = [fruit for scene in scenes for fruit in scene.objects]
    places = {name: share(map(UNTEACHABLE[name], fruits)) for name in ("left", "low")}
    return {**obeying(model, scenes), **places}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="orchard")
    parser.add_argument("--cases", nargs="+", default=CASES, choices=CASES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(8))
    parser.add_argument("--rate", type=float)
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()
    orchard = wellposed.load(options.model)
    took: Counter[str] = Counter()
    for seed in options.seeds:
        for case in options.cases:
            rule = rule_of(orchard, case, seed, rate=options.rate, steps=options.steps)
            took[case] += bool(rule.took)
            found = {key: rule.settings[key] for key in ("took", "pull", "pull_error")}
            print(
                json.dumps({"case": case, "seed": seed, **found, **judged(orchard, rule, seed)}), flush=True
            )
    print(f"Of {len(options.seeds)} seeds, these took: {dict(took)}")
