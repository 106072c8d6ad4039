"""Score `describe` on fresh renders with varied cameras and lights: python benchmarks/other_looks.py [N]"""

import sys
from collections import Counter, defaultdict

import numpy as np

import wellposed
from wellposed.worlds.catalog.clevr import WORLD
from wellposed.worlds.make import render_examples, sample_example

SEED = 9001  # no model was trained or tuned on it
NEAR = 6  # pixels between a centre and the true one

model, count = wellposed.load(), int(sys.argv[1]) if sys.argv[1:] else 600
names, data = list(model.vocabulary.relations), render_examples(WORLD, SEED, 0, range(count), varied=True)
tallies: dict[str, Counter[str]] = defaultdict(Counter)
for index, picture in enumerate(data["ims"]):
    truth, seen = sample_example(WORLD, SEED, 0, index, varied=True)[0], model.describe(picture)
    pixels, partner = data["pixel"][index, : len(truth.solids)], {}
    for number, item in enumerate(seen.objects):
        distances = np.linalg.norm(pixels - (item.x, item.y), axis=1)
        if distances.min() < NEAR and (nearest := int(distances.argmin())) not in partner.values():
            partner[number] = nearest
    wanted = [model.vocabulary.names(solid.attributes) for solid in truth.solids]
    right = sum(seen.objects[i].attributes == wanted[j] for i, j in partner.items())
    claims = [
        (partner.get(r.subject), partner.get(r.object), names.index(r.relation)) for r in seen.relations
    ]
    facts = {tuple(fact) for fact in np.argwhere(WORLD.truth(truth)).tolist()}
    bright = truth.look.small == 0.5  # the looks modelled on Relational CLEVR
    for group in ["all"] + ["bright"] * bright:
        tallies[f"{group}, objects"].update(true=len(wanted), claimed=len(seen.objects), right=right)
        for kind, lowest in (("relations", 0), ("stacking", names.index("below"))):
            true, claimed = ([fact for fact in some if fact[2] >= lowest] for some in (facts, claims))
            tallies[f"{group}, {kind}"].update(
                true=len(true), claimed=len(claimed), right=len({*true} & {*claimed})
            )
for name, tally in sorted(tallies.items()):
    recall, precision = (tally["right"] / tally[key] for key in ("true", "claimed"))
    print(f"{name:20} n {tally['true']:6}  recall {recall:.1%}  precision {precision:.1%}")
