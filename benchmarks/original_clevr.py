"""Score `describe` on original CLEVR pictures: python benchmarks/original_clevr.py FOLDER

FOLDER holds the pictures and their ground truth, as scenes.json.
"""

import json
import math
import sys
from pathlib import Path

import wellposed

NEAR = 20  # pixels between a centre and the true one, in a 480 x 320 picture


def score(model: wellposed.RelationModel, folder: Path) -> dict[str, float]:
    true = seen = right = facts = facts_seen = claims = claims_true = 0
    for truth in json.loads((folder / "scenes.json").read_text())["scenes"]:
        scene = model.describe(folder / truth["image_filename"])
        pairs = sorted(
            (math.dist((item.x, item.y), real["pixel_coords"][:2]), i, j)
            for i, item in enumerate(scene.objects)
            for j, real in enumerate(truth["objects"])
        )
        partner: dict[int, int] = {}
        for distance, i, j in pairs:
            if distance < NEAR and i not in partner and j not in partner.values():
                partner[i] = j
        true, seen = true + len(truth["objects"]), seen + len(scene.objects)
        right += sum(
            scene.objects[i].attributes.items() <= truth["objects"][j].items() for i, j in partner.items()
        )
        # CLEVR lists, for each object, the objects that are (say) left of it.
        holding = {
            (subject, relation, other)
            for relation, lists in truth["relationships"].items()
            for other, subjects in enumerate(lists)
            for subject in subjects
        }
        claimed = [(partner.get(r.subject), r.relation, partner.get(r.object)) for r in scene.relations]
        facts, facts_seen = facts + len(holding), facts_seen + len(holding & {*claimed})
        claims, claims_true = claims + len(claimed), claims_true + sum(claim in holding for claim in claimed)
    return {
        "objects": true,
        "recall": right / true,
        "precision": right / seen,
        "relations": facts,
        "relation_recall": facts_seen / facts,
        "relation_precision": claims_true / claims,
    }


if __name__ == "__main__":
    print(json.dumps(score(wellposed.load(*sys.argv[2:]), Path(sys.argv[1])), indent=1))
