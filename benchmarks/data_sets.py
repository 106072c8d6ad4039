"""How right the labels of generated test sets are, by the bundled judge, which has no say in what is kept.

python benchmarks/data_sets.py FOLDER [--model clevr] [-n 200] [--size 512] [--only twins masks]
"""

import json
import re
import time
from argparse import ArgumentParser
from collections import Counter
from itertools import batched
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

import wellposed
from wellposed.evaluation.judges.judge import load_judge
from wellposed.io.storage import BUNDLED
from wellposed.jobs.sets.plan import Plan
from wellposed.objects.casting import fits

CHANGED = 32  # levels by which a pixel must differ to count as changed


def report(name, outcomes):
    print(f"  {name}: {np.mean(outcomes):.1%} of {len(outcomes)}", flush=True)


class Bench:
    def __init__(self, options):
        self.options = options
        self.model = wellposed.load(options.model, device="cpu")
        self.judge = load_judge(BUNDLED / f"{options.model}-judge", "cpu")

    def make(self, name, n, **settings):
        """Writes a set, or takes it from an earlier run. Returns its rows, each with its picture."""
        options = self.options
        folder = options.folder / f"{options.model}-{options.size}-{name}"
        start = time.process_time()
        left_out = wellposed.synthesize(
            folder, n, model=self.model, seed=options.seed, size=options.size, **settings
        )
        print(f"{name}: {left_out} left out, {time.process_time() - start:.0f} CPU-seconds")
        rows = [json.loads(line) for line in (folder / "metadata.jsonl").read_text().splitlines()]
        for row in rows:
            row["image"] = Image.open(folder / row["file_name"]).copy()
            if "mask_file_name" in row:
                row["mask"] = np.asarray(Image.open(folder / row["mask_file_name"]))
        return rows

    def judged(self, rows):
        """Gives each row the judge's sight of its picture, and reports on the labels that all rows have."""
        with torch.no_grad():
            for row, sight in zip(rows, self.judge.see([row["image"] for row in rows])):
                row["sight"] = sight
        report("caption accepted", [self.accepts(row, row["text"]) for row in rows])
        report("and clear", [row["sight"].is_clear(self.model.parse(row["text"])) for row in rows])
        answers = [self.accepts(row, row["question"].removeprefix("Is there ").rstrip("?")) for row in rows]
        report("same answer", [is_yes == (row["answer"] == "yes") for is_yes, row in zip(answers, rows)])
        return rows

    def accepts(self, row, text):
        return row["sight"].accepts(self.model.parse(text))

    def twins(self):
        rows = self.judged(self.make("twins", self.options.n, twins=True, masks=True))
        report("false caption rejected", [not self.accepts(row, row["false_text"]) for row in rows])
        pairs = list(batched(rows, 2))
        right = [
            all(self.accepts(row, row["text"]) and not self.accepts(row, row["false_text"]) for row in pair)
            for pair in pairs
        ]
        report("all four verdicts of a pair right", right)
        changes = [changed(first["image"], second["image"]) for first, second in pairs]
        shares = [change.mean() for change in changes]
        print(f"  pixels changed: least {min(shares):.2%}, median {np.median(shares):.2%}")
        inside = [moved_masks(*pair)[change] for pair, change in zip(pairs, changes)]
        report("changed pixels in a moved object's mask", np.concatenate(inside))

    def distractors(self):
        number = self.options.distractors
        rows = self.judged(self.make(f"distractors-{number}", self.options.n, distractors=number))
        seen = [list(map(self.model.vocabulary.thing, row["sight"].attributes)) for row in rows]
        counts = [
            [sum(fits(kind, thing) for kind in kinds) for thing in self.model.parse(row["text"]).objects]
            for row, kinds in zip(rows, seen)
        ]
        report("no name fits two objects", [max(each) <= 1 for each in counts])
        report("all objects found", [len(kinds) == len(r["objects"]["bbox"]) for r, kinds in zip(rows, seen)])

    def masks(self):
        """An object's true pixels are taken to be those that change when it is given another colour."""
        model = self.model
        size = self.options.size
        color = list(model.vocabulary.attributes).index("color")
        plan = Plan(model, self.options.n // 4, None, seed=self.options.seed)
        texts = [plan.caption(index, 0).description for index in range(plan.n)]
        overlaps = []
        for result in model.stream(texts, seed=self.options.seed):
            layout = result.layout
            picture = model.paint(layout, size)
            for index, mask in enumerate(model.masks(layout, size)[0]):
                own = np.zeros_like(mask)
                for step in (1, 2):
                    attributes = layout.attributes.clone()
                    attributes[index, color] += step
                    attributes[index, color] %= model.vocabulary.counts[color]
                    own |= changed(picture, model.paint(layout._replace(attributes=attributes), size))
                overlaps.append((own & mask).sum() / (own | mask).sum())
        print(
            f"masks: IoU with the pixels that recolouring changes, over {len(overlaps)} objects: "
            f"mean {np.mean(overlaps):.3f}, least {min(overlaps):.3f}"
        )

    def balance(self):
        rows = self.make("plain", 10 * self.options.n)
        self.judged(rows[: self.options.n])
        facts = [fact for row in rows for fact in self.model.parse(row["text"]).facts]
        print(f"  relations: {dict(Counter(fact.predicate for fact in facts))}")
        questions = [row["question"] for row in rows]
        answers = [row["answer"] == "yes" for row in rows]
        report("yes", answers)
        report("answers guessed from the question alone", guessed_right(questions, answers))
        # A red subject now means yes, and a red object no, which shows that the classifier can find a bias.
        places = [question.find(" red ") for question in questions]
        planted = [is_yes if place < 0 else place < 20 for place, is_yes in zip(places, answers)]
        report("the same, with a planted bias", guessed_right(questions, planted))


def changed(first, second):
    return abs(np.asarray(first, int) - np.asarray(second, int)).max(2) > CHANGED


def moved_masks(first, second):
    """Where either twin shows an object that stands elsewhere in the other."""
    union = np.zeros(first["mask"].shape, bool)
    for row, other in ((first, second), (second, first)):
        for number, box in enumerate(row["objects"]["bbox"], 1):
            if box not in other["objects"]["bbox"]:
                union |= row["mask"] == number
    return union


def guessed_right(texts, answers, folds=5):
    """For each text, whether a small network that learned from the other folds guesses its answer.

    It sees each word with its place, counted from either end, so it can tell the subject from the object.
    """
    known = {}
    features = []
    for text in texts:
        words = re.findall(r"\w+", text)
        places = [
            place for index in range(len(words)) for place in ((index, index), (index, index - len(words)))
        ]
        features.append([known.setdefault((words[index], place), len(known)) for index, place in places])
    inputs = torch.zeros(len(texts), len(known))
    for row, present in zip(inputs, features):
        row[present] = 1
    targets = torch.tensor(answers, dtype=torch.float)
    torch.manual_seed(0)
    fold_of = torch.randperm(len(texts)) % folds
    guesses = torch.zeros(len(texts), dtype=torch.bool)
    for fold in range(folds):
        held = fold_of == fold
        network = nn.Sequential(nn.Linear(len(known), 32), nn.ReLU(), nn.Linear(32, 1), nn.Flatten(0))
        optimizer = torch.optim.Adam(network.parameters(), 0.01, weight_decay=0.003)
        for _ in range(200):
            optimizer.zero_grad()
            F.binary_cross_entropy_with_logits(network(inputs[~held]), targets[~held]).backward()
            optimizer.step()
        guesses[held] = network(inputs[held]) > 0
    return (guesses == targets.bool()).tolist()


def main():
    parts = ["twins", "distractors", "masks", "balance"]
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the sets are written")
    parser.add_argument("--model", default="clevr", choices=["clevr", "rooms", "blocks"])
    parser.add_argument("-n", type=int, default=200)
    parser.add_argument("--size", type=int)
    parser.add_argument("--distractors", type=int, default=3)
    parser.add_argument("--seed", type=int, default=500_000)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    bench = Bench(options)
    for part in options.only:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
