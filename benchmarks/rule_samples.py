"""The samples and the time that each orchard rule needs, in wellposed and in a cached bfloat16 loop.

python benchmarks/rule_samples.py [--model M] [--rules stalk shadow] [--rates R...] [--seeds S...]

Both loops get the same photos, start, batch and choice of rates, and are judged at the same steps on the same
pictures. The time is that of the steps, with wellposed's measuring of the timesteps and without the judging.
"""

import json
import tempfile
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean

import torch
from rule_loop import BATCH, SCENE, UsualLoop, now, timed_steps

import wellposed
from wellposed.evaluation.rules.counting import count, rules_in
from wellposed.evaluation.rules.protocol import UNRELATED, photos
from wellposed.fitting.checkpoint import Run

STEPS = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128)
OBEYING = 0.9  # of the fruit
RIGHT = 0.85
PICTURES = 16  # of seen fruit, and again of unseen


class Finished(Exception):
    pass


class Trial:
    """Counts one run's steps and seconds, until its rule is good or the steps run out."""

    def __init__(self, model: wellposed.DiffusionModel, name: str, seed: int) -> None:
        self.model = model
        self.prefix = "" if name == "stalk" else "shadows_"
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
            # A quick look settles most.
            self.reached = self._passes(rule, 2, 0.6, 0) and self._passes(rule, PICTURES, OBEYING, RIGHT)
        if self.reached or self.steps == STEPS[-1]:
            raise Finished

    def _passes(self, rule: wellposed.Rule, n: int, obeying: float, right: float) -> bool:
        scores = count(self.model, n, self.seed, rule)
        shares = [scores[self.prefix + kinds] or 0 for kinds in ("seen", "unseen")]
        return sum(shares) / 2 >= obeying and scores["identity"] >= right


def ours(trial: Trial, source: str, rate: float) -> None:
    def after_step(run: Run, seconds: float) -> None:
        trial.add_step(run.module[0], seconds)

    lesson = {"scene": SCENE, "description": UNRELATED, "seed": trial.seed, "held_out": 0, "previews": 0}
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


LOOPS = {"wellposed": ours, "cached": usual}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="orchard")
    parser.add_argument("--rules", nargs="+")
    parser.add_argument("--loops", nargs="+", default=LOOPS, choices=LOOPS)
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
