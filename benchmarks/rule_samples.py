"""How many samples the orchard's rule needs from unrelated words: python benchmarks/rule_samples.py [SEED...]

Each way of drawing samples gets the same choice of rates, and is counted at the same steps.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import wellposed
from wellposed.evaluation.rules.counting import count
from wellposed.evaluation.rules.protocol import SCENE, UNRELATED, photos

WAYS = {"the paper's": {}, "--lowest-noise 0.6": {"lowest_noise": 0.6}}
RATES = (0.03, 0.1, 0.3)
STEPS = (12, 18, 25, 35, 50, 70, 100, 140, 200, 280, 400)
ENOUGH, PICTURES = 0.9, 30


def steps_needed(model: wellposed.DiffusionModel, seed: int, **settings: object) -> float:
    """The first of STEPS at which enough fruit is attached."""
    lesson = {"model": model, "scene": SCENE, "description": UNRELATED, "seed": seed, "previews": 0}
    with tempfile.TemporaryDirectory() as folder:
        for steps in STEPS:
            out = Path(folder, "rule.safetensors")
            rule = wellposed.learn_rule(photos(seed), out, steps=steps, **lesson, **settings)
            if count(model, 6, seed, rule)["seen"] < ENOUGH / 2:  # a quick look settles most
                continue
            scores = count(model, PICTURES, seed, rule)
            if (scores["seen"] + scores["unseen"]) / 2 >= ENOUGH:
                return steps
    return float("inf")


if __name__ == "__main__":
    orchard, seeds = wellposed.load("orchard"), [int(seed) for seed in sys.argv[1:]] or range(5)
    for name, way in WAYS.items():
        for rate in RATES:
            needed = [steps_needed(orchard, seed, rate=rate, **way) for seed in seeds]
            print(f"{name:40} rate {rate:<5} median {statistics.median(needed):4} of {needed}", flush=True)
