"""How often a pixel model checks rightly: python benchmarks/pixel_verdicts.py MODEL [RUNS [PHOTOGRAPHS]]

For a model of blocks, RUNS holds the rendered sets test-blocks and test-blocks-varied, and PHOTOGRAPHS has
towers with labels.json.
"""

import json
import sys
from collections import defaultdict
from itertools import permutations
from pathlib import Path

import numpy as np
from PIL import Image

import wellposed
from wellposed.evaluation.relations.protocol import choose_judge, choose_world
from wellposed.io.images import read_image
from wellposed.worlds.catalog import load_world
from wellposed.worlds.make import sample_example

COLORS = list(load_world("blocks").vocabulary.attributes["color"])
PICTURES = 100
DRAWN = 300


def rendered(folder):
    """Each picture, its tower's colours from the top, and all its colours."""
    truth = dict(np.load(folder / "truth" / "train.npz"))
    for index, picture in enumerate(np.load(folder / "train.npz")["ims"][-PICTURES:], -PICTURES):
        from_top = np.argsort(-truth["position"][index, :, 2])
        blocks = [(truth["stack"][index, i], truth["attributes"][index, i, 1]) for i in from_top]
        tower = [COLORS[color] for stack, color in blocks if stack == 0]
        yield Image.fromarray(picture), tower, [COLORS[color] for stack, color in blocks if stack >= 0]


def photographed(folder):
    for name, label in json.loads((folder / "labels.json").read_text()).items():
        yield read_image(folder / name), label["colours_top_to_bottom"], label["colours_top_to_bottom"]


def reading(model, cases):
    """For true and for false statements, how many pass and how many there are."""
    passed = defaultdict(list)
    for image, tower, present in cases:
        truths = {f"a {color} cube": ("object", color in present) for color in COLORS}
        for upper, lower in permutations(COLORS, 2):
            is_true = upper in tower and lower in tower[tower.index(upper) :]
            truths[f"a {upper} cube above a {lower} cube"] = ("relation", is_true)
        for (kind, is_true), finding in zip(truths.values(), model.match(image, [*map(model.parse, truths)])):
            passed[f"{'true' if is_true else 'false'} {kind}"].append(finding.holds)
    return {kind: [sum(verdicts), len(verdicts)] for kind, verdicts in sorted(passed.items())}


def drawing(model):
    """The same for its own first tries at two and three relations, which the judge calls right or wrong."""
    world = choose_world(model.vocabulary, None, None)
    wanted = [sample_example(world, 78, 2 + index % 2, index)[1] for index in range(DRAWN)]
    results = model.generate(wanted, seed=1000, retries=0)
    sights = choose_judge(model, None, world).see([result.image for result in results])
    passed = defaultdict(list)
    for description, result, sight in zip(wanted, results, sights):
        passed["right" if sight.accepts(description) else "wrong"].append(result.ok)
    return {kind: [sum(verdicts), len(verdicts)] for kind, verdicts in sorted(passed.items())}


if __name__ == "__main__":
    model = wellposed.load(sys.argv[1])
    scores = {"drawn": drawing(model)}
    for name in ("test-blocks", "test-blocks-varied") if sys.argv[2:] else ():
        scores[name] = reading(model, rendered(Path(sys.argv[2], name)))
    if sys.argv[3:]:
        scores["photographs"] = reading(model, photographed(Path(sys.argv[3])))
    print(json.dumps(scores))
