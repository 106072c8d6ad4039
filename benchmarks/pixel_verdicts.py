"""How often `blocks-pixels` checks rightly: python benchmarks/pixel_verdicts.py RUNS [PHOTOGRAPHS]

RUNS holds the rendered sets test-blocks and test-blocks-varied, and PHOTOGRAPHS towers with labels.json.
"""

import json
import sys
from collections import defaultdict
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
from PIL import Image

import wellposed
from wellposed.evaluation.judges.judge import load_judge
from wellposed.io.images import read_image
from wellposed.io.storage import BUNDLED
from wellposed.worlds.catalog import load_world
from wellposed.worlds.make import sample_example

MODEL = wellposed.load("blocks-pixels")
COLORS = list(MODEL.vocabulary.attributes["color"])
PICTURES = 100
DRAWN = 300
parse = cache(MODEL.parse)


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


def reading(cases):
    """For true and for false statements, how many pass and how many there are."""
    passed = defaultdict(list)
    for image, tower, present in cases:
        truths = {f"a {color} cube": ("object", color in present) for color in COLORS}
        for upper, lower in permutations(COLORS, 2):
            is_true = upper in tower and lower in tower[tower.index(upper) :]
            truths[f"a {upper} cube above a {lower} cube"] = ("relation", is_true)
        for (kind, is_true), finding in zip(truths.values(), MODEL.match(image, list(map(parse, truths)))):
            passed[f"{'true' if is_true else 'false'} {kind}"].append(finding.holds)
    return {kind: [sum(verdicts), len(verdicts)] for kind, verdicts in sorted(passed.items())}


def drawing():
    """The same for its own first tries at two and three relations, which the judge calls right or wrong."""
    wanted = [sample_example(load_world("blocks"), 78, 2 + index % 2, index)[1] for index in range(DRAWN)]
    results = MODEL.generate(wanted, seed=1000, retries=0)
    sights = load_judge(BUNDLED / "blocks-judge", MODEL.device).see([result.image for result in results])
    passed = defaultdict(list)
    for description, result, sight in zip(wanted, results, sights):
        passed["right" if sight.accepts(description) else "wrong"].append(result.ok)
    return {kind: [sum(verdicts), len(verdicts)] for kind, verdicts in sorted(passed.items())}


if __name__ == "__main__":
    scores = {
        name: reading(rendered(Path(sys.argv[1], name))) for name in ("test-blocks", "test-blocks-varied")
    }
    if sys.argv[2:]:
        scores["photographs"] = reading(photographed(Path(sys.argv[2])))
    print(json.dumps(scores | {"drawn": drawing()}))
