"""The samples and the time that each orchard rule needs, in wellposed and in a cached bfloat16 loop.

python benchmarks/rule_samples.py [--model M] [--rules stalk shadow] [--rates R...] [--seeds S...]

Both loops get the same photos, start, batch and choice of rates, and are judged at the same steps on the same
pictures. The time is that of the steps, with wellposed's measuring of the timesteps and without the judging.
`--loops` also offers wellposed with only one of its two savings.
"""

import json
import tempfile
from argparse import ArgumentParser
from contextlib import suppress
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
from rule_loop import BATCH, SCENE, UsualLoop, now, timed_steps

import wellposed
from wellposed.evaluation.rules.counting import Case, identity, most_fruit, requests, rules_in
from wellposed.evaluation.rules.judge import OBEYS, see
from wellposed.evaluation.rules.protocol import UNRELATED, photos
from wellposed.fitting.checkpoint import Run
from wellposed.worlds.orchard.captions import prompt
from wellposed.worlds.orchard.scenes import KINDS

STEPS = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128)
OBEYING = 0.9  # of the fruit
RIGHT = 0.85
PICTURES = 16  # of seen and unseen kinds


class Finished(Exception):
    pass


class Trial:
    """Counts one run's steps and seconds, until its rule is good or the steps run out."""

    def __init__(self, model: wellposed.DiffusionModel, name: str, seed: int) -> None:
        self.model = model
        self.obeys = OBEYS[name]
        self.asked = requests(tuple(KINDS), PICTURES, seed, most_fruit(model))
        self.photos = photos(model, seed, name)
        self.seed = seed
        self.steps = 0
        self.seconds = 0.0
        self.reached = False

    def add_step(self, vectors: torch.Tensor, seconds: float) -> None:
        self.steps += 1
        self.seconds += seconds
        if self.steps in STEPS:
            rule = wellposed.Rule("rule", (vectors.detach().cpu().clone(),), {"step": self.steps})
            self.reached = self._is_good(rule)
        if self.reached or self.steps == STEPS[-1]:
            raise Finished

    def _is_good(self, rule: wellposed.Rule) -> bool:
        spare = (1 - OBEYING) * sum(map(len, self.asked))
        cases: list[Case] = []
        for asked in batched(self.asked, 4):
            first = self.seed * len(self.asked) + len(cases)
            drawn = self.model.stream([*map(prompt, asked)], seed=first, rules=rule, steering=0)
            cases += zip(asked, [see(np.asarray(result.image)) for result in drawn])
            verdicts = [self.obeys(fruit) for _, scene in cases for fruit in scene.objects]
            if verdicts.count(False) > round(spare):  # the other pictures cannot make up for these
                return False
        return identity(cases) >= RIGHT and sum(verdicts) / len(verdicts) >= OBEYING


def ours(trial: Trial, source: str, rate: float, **changes: Any) -> None:
    def after_step(run: Run, seconds: float) -> None:
        trial.add_step(run.module[0], seconds)

    lesson = {"scene": SCENE, "description": UNRELATED, "seed": trial.seed, "held_out": 0, "previews": 0}
    lesson |= changes
    with tempfile.TemporaryDirectory() as folder, timed_steps(after_step):
        out = Path(folder, "rule.safetensors")
        wellposed.learn_rule(trial.photos, out, model=trial.model, rate=rate, steps=STEPS[-1], **lesson)


def usual(trial: Trial, source: str, rate: float) -> None:
    torch.manual_seed(trial.seed)
    (start,) = trial.model.text.summarize(UNRELATED, 6)
    loop = UsualLoop(wellposed.load(source).pipeline, trial.photos, start, rate)
    while True:
        began = now()
        loop.step()
        seconds = now() - began
        trial.add_step(loop.vectors, seconds)


LOOPS = {
    "wellposed": ours,
    "cached": usual,
    "timesteps-only": partial(ours, momentum=0.9),
    "no-momentum-only": partial(ours, uniform=True),
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="orchard")
    parser.add_argument("--rules", nargs="+")
    parser.add_argument("--loops", nargs="+", default=("wellposed", "cached"), choices=LOOPS)
    parser.add_argument("--rates", nargs="+", type=float, default=(0.3, 1, 3, 10, 30))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(12))
    options = parser.parse_args()
    orchard = wellposed.load(options.model)
    for name in options.rules or rules_in(orchard):
        for rate in options.rates:
            for loop in options.loops:
                trials = [Trial(orchard, name, seed) for seed in options.seeds]
                for trial in trials:
                    with suppress(Finished):
                        LOOPS[loop](trial, options.model, rate)
                means = {
                    "samples": round(geometric_mean(BATCH * trial.steps for trial in trials), 1),
                    "seconds": round(geometric_mean(trial.seconds for trial in trials), 2),
                    "never": sum(not trial.reached for trial in trials),
                    "steps": [trial.steps for trial in trials],
                }
                print(json.dumps({"rule": name, "loop": loop, "rate": rate, **means}), flush=True)
