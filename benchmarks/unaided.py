"""The learned energies without the code that helps them: python benchmarks/unaided.py [MODEL]...

`generate` rewrites "B right of A" as "A left of B", so half of the relations' energies are never sampled.
Here each request is drawn once in each of three wordings. `edit` reorders a tower by trading its colours,
where here the energies must place all of its blocks again. There are no retries.
"""

import json
import sys

import numpy as np

import wellposed
from wellposed.core.model import working
from wellposed.evaluation.relations import testsets
from wellposed.evaluation.relations.protocol import choose_judge, choose_world
from wellposed.evaluation.shares import share
from wellposed.fitting.cluster import Cluster
from wellposed.language.consistency import canonical
from wellposed.language.description import Description, Thing
from wellposed.language.variations import converse, inverted
from wellposed.worlds.make import sample_example

MODELS = ("clevr", "rooms", "blocks", "blocks-pixels")
ROWS = (1, 2, 3)
SEED = 0


def accepted(model, judge, drawn, judged):
    """The share of pictures that show their `judged` description. The engine gets `drawn` as it stands."""
    rngs = [np.random.default_rng([SEED + index, 0]) for index in range(len(drawn))]
    with working(model.device):
        drawings = model.draw(drawn, rngs, record=False, annotate=False)
    sights = judge.see([drawing.image for drawing in drawings])
    return share(sight.accepts(description) for sight, description in zip(sights, judged))


def wordings(name, n):
    """For each wording, the shares that are right with one, two and three relations."""
    model = wellposed.load(name)
    world = choose_world(model.vocabulary, None, None)
    judge = choose_judge(model, None, world)
    scores = {"n": n, "rewritten": [], "as worded": [], "never sampled": []}
    for row in ROWS:
        asked = [sample_example(world, SEED, row, index)[1] for index in range(n)]
        rewritten = [canonical(description, model.vocabulary) for description in asked]
        unused = [converse(description, model.vocabulary) for description in rewritten]
        for wording, drawn in {"rewritten": rewritten, "as worded": asked, "never sampled": unused}.items():
            scores[wording].append(accepted(model, judge, drawn, asked))
    return scores


def reordering(n):
    """The shares of towers that have their relations inverted and still hold all their blocks."""
    model = wellposed.load("blocks")
    words = model.vocabulary
    world = choose_world(words, None, None)
    judge = choose_judge(model, None, world)
    shares = []
    for test in testsets.built_in(world, n, SEED, Cluster()).values():
        drawn = []
        judged = []
        for image, true, truth in zip(test.images, test.descriptions, test.truths):
            request = inverted(true, words)
            seen = [Thing(tuple(item.attributes.items())) for item in model.describe(image).objects]
            drawn.append(with_others(request, seen))
            judged.append(with_others(request, map(words.thing, truth.attributes)))
        shares.append(accepted(model, judge, drawn, judged))
    return {"n": n, "editing": shares}


def with_others(request, things):
    others = (thing for thing in things if thing not in request.objects)
    return Description((*request.objects, *others), request.facts)


if __name__ == "__main__":
    names = sys.argv[1:] or MODELS
    scores = {name: wordings(name, 200) for name in names}
    if "blocks" in names:
        scores["blocks"] |= reordering(200)
    print(json.dumps(scores, indent=1))
