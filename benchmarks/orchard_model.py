"""What the orchard draws unaided: the fruit asked for, and what words of place and of light do.

Example: python benchmarks/orchard_model.py -n 500
"""

import argparse
import json
from collections import Counter
from itertools import batched

import numpy as np
import torch

import wellposed
from wellposed.evaluation.rules.judge import NOUN, OBEYS, see, sun_side
from wellposed.evaluation.shares import share
from wellposed.io.images import grid
from wellposed.worlds.orchard.captions import INCIDENTAL, fruit_phrase, prompt
from wellposed.worlds.orchard.rules import RULES
from wellposed.worlds.orchard.scenes import KINDS, MOST_FRUIT, sample_kinds

WAYS = {"to the left of": (-1, 0), "to the right of": (1, 0), "above": (0, -1), "below": (0, 1)}
SHOWN = 12


class Trial:
    def __init__(self, options):
        self.model = wellposed.load(options.model)
        self.model.pipeline.set_progress_bar_config(disable=True)
        self.n = options.n
        self.rng = np.random.default_rng(options.seed)
        self.noise = torch.Generator().manual_seed(options.seed)
        self.guidance = options.guidance or self.model.preset.guidance
        self.rows = []

    def draw(self, texts):
        """Through stock diffusers, so that nothing is steered, checked or drawn again."""
        images = []
        for batch in batched(texts, 250):
            images += self.model.pipeline(
                list(batch),
                num_inference_steps=self.model.preset.sampling_steps,
                guidance_scale=self.guidance,
                generator=self.noise,
            ).images
        self.rows.append((f"The first is: {texts[0]}", images[:SHOWN]))
        return [np.asarray(image) for image in images]

    def typed(self, count):
        """Different kinds, each after the first in a random relation to an earlier one."""
        requests = []
        for _ in range(self.n):
            kinds = self.rng.permutation(list(KINDS))[:count].tolist()
            way, *ways = self.rng.choice(list(WAYS), MOST_FRUIT).tolist()
            sentences = [f" {way} ".join(fruit_phrase([kind]) for kind in kinds[:2])]
            for index in range(2, count):
                earlier = kinds[self.rng.integers(index)]
                sentences.append(f"{fruit_phrase([kinds[index]])} {ways[index - 1]} the {earlier}")
            requests.append((kinds, way, ". ".join(sentences)))
        exact = []
        obeyed = []
        for (kinds, way, _), picture in zip(requests, self.draw([text for _, _, text in requests])):
            fruits = see(picture).objects
            exact.append(is_exact(kinds, fruits))
            if exact[-1] and count > 1:
                centres = {fruit.attributes[NOUN]: np.array([fruit.x, fruit.y]) for fruit in fruits}
                obeyed.append((centres[kinds[0]] - centres[kinds[1]]) @ WAYS[way] > 0)
        return {"exact": share(exact), "first_relation_holds": share(obeyed)}

    def listed(self, counts, endings=("",)):
        """Kinds may repeat here."""
        asked = [sample_kinds(self.rng, counts[index % len(counts)], list(KINDS)) for index in range(self.n)]
        pictures = self.draw([prompt(kinds) + self.rng.choice(endings) for kinds in asked])
        scenes = [see(picture).objects for picture in pictures]
        scores = {
            name: share(obeys(fruit) for fruits in scenes for fruit in fruits)
            for name, obeys in OBEYS.items()
        }
        suns = [sun_side(picture) for picture in pictures]
        return {
            "exact": share(map(is_exact, asked, scenes, strict=True)),
            **scores,
            "sun_left": share(sun < 0 for sun in suns),
            "sun_right": share(sun > 0 for sun in suns),
        }


def is_exact(kinds, fruits):
    return Counter(kinds) == Counter(fruit.attributes.get(NOUN) for fruit in fruits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="orchard")
    parser.add_argument("-n", type=int, default=500, help="pictures a row")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--guidance", type=float)
    parser.add_argument("--sheet", help="a picture file for each row's first pictures")
    options = parser.parse_args()
    trial = Trial(options)
    counts = range(1, MOST_FRUIT + 1)
    endings = {
        "plain": [""],
        **{f"{name} in words": [f". {rule.description}"] for name, rule in RULES.items()},
        "incidental words": [f", {words}" for words in INCIDENTAL],
    }
    for count in counts:
        print(f"typed, {count}", json.dumps(trial.typed(count)))
        print(f"listed, {count}", json.dumps(trial.listed([count])))
    for name, choices in endings.items():
        print(name, json.dumps(trial.listed(counts, choices)))
    if options.sheet:
        grid(trial.rows).save(options.sheet)


if __name__ == "__main__":
    main()
