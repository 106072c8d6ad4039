"""Score `describe` on fresh renders with varied cameras and lights: python benchmarks/other_looks.py [N]"""

import sys
from collections import Counter, defaultdict

import numpy as np

import wellposed
from wellposed.language.labels import directed
from wellposed.worlds.catalog.clevr import WORLD
from wellposed.worlds.make import render_examples, sample_example

SEED = 9001  # no model was trained or tuned on it
NEAR = 6  # pixels between a centre and the true one


def partners(seen, pixels):
    """For each object that was seen, the true one that it is."""
    partner = {}
    for number, item in enumerate(seen.objects):
        distances = np.linalg.norm(pixels - (item.x, item.y), axis=1)
        nearest = int(distances.argmin())
        if distances[nearest] < NEAR and nearest not in partner.values():
            partner[number] = nearest
    return partner


def tally(model, picture, truth, pixels):
    """How many objects and directed relations are true, claimed, and both."""
    words = model.vocabulary
    names = directed(words)
    seen = model.describe(picture)
    partner = partners(seen, pixels[: len(truth.solids)])
    wanted = [dict(words.thing(solid.attributes).values) for solid in truth.solids]
    right = sum(seen.objects[i].attributes == wanted[j] for i, j in partner.items())
    counts = {"objects": Counter(true=len(wanted), claimed=len(seen.objects), right=right)}
    claims = [(partner.get(r.subject), partner.get(r.object), r.relation) for r in seen.relations]
    facts = [
        (subject, other, names[index]) for subject, other, index in np.argwhere(WORLD.truth(truth)).tolist()
    ]
    for kind, relations in (("relations", names), ("stacking", words.stacking)):
        true, claimed = ([fact for fact in some if fact[2] in relations] for some in (facts, claims))
        counts[kind] = Counter(true=len(true), claimed=len(claimed), right=len({*true} & {*claimed}))
    return counts


def main(count):
    model = wellposed.load()
    data = render_examples(WORLD, SEED, 0, range(count), varied=True)
    totals = defaultdict(Counter)
    for index, picture in enumerate(data["ims"]):
        truth, _ = sample_example(WORLD, SEED, 0, index, varied=True)
        is_bright = truth.look.small == 0.5  # the looks modelled on Relational CLEVR
        for kind, counts in tally(model, picture, truth, data["pixel"][index]).items():
            for group in ("all", "bright") if is_bright else ("all",):
                totals[f"{group}, {kind}"] += counts
    for name, counts in sorted(totals.items()):
        recall, precision = (counts["right"] / counts[key] for key in ("true", "claimed"))
        print(f"{name:20} n {counts['true']:6}  recall {recall:.1%}  precision {precision:.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 600)
