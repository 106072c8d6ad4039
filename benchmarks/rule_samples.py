"""The steps that the orchard's rule needs from unrelated words: python benchmarks/rule_samples.py [SEED...]

Each way of drawing samples gets the same choice of rates, and is counted at the same steps.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import wellposed
from wellposed.evaluation.rules.counting import count
from wellposed.evaluation.rules.protocol import SCENE, UNRELATED, photos

WAYS = {"all timesteps": {}, "--timesteps 0.76 0.86": {"timesteps": (0.76, 0.86)}}
RATES = (0.1, 1, 3, 10, 30)
STEPS = (1, 2, 3, 4, 6, 9, 12, 18, 25, 35, 50, 70, 100, 140, 200)
ATTACHED = 0.9
RIGHT = 0.85
PICTURES = 18


def steps_needed(model: wellposed.DiffusionModel, seed: int, **settings: object) -> float:
    """The first of STEPS at which enough fruit is attached and right, or else the last."""
    lesson = {"model": model, "scene": SCENE, "description": UNRELATED, "seed": seed, "previews": 0}
    with tempfile.TemporaryDirectory() as folder:
        for steps in STEPS:
            out = Path(folder, "rule.safetensors")
            rule = wellposed.learn_rule(photos(seed), out, steps=steps, **lesson, **settings)
            if count(model, 3, seed, rule)["seen"] < 0.5:  # a quick look settles most
                continue
            scores = count(model, PICTURES, seed, rule)
            if (scores["seen"] + scores["unseen"]) / 2 >= ATTACHED and scores["identity"] >= RIGHT:
                return steps
    return STEPS[-1]


if __name__ == "__main__":
    orchard = wellposed.load("orchard")
    seeds = [int(seed) for seed in sys.argv[1:]] or range(12)
    for name, way in WAYS.items():
        for rate in RATES:
            needed = [steps_needed(orchard, seed, rate=rate, **way) for seed in seeds]
            mean = statistics.geometric_mean(needed)
            print(f"{name:24}rate {rate:<5}{mean:6.1f} steps, the geometric mean of {needed}", flush=True)
