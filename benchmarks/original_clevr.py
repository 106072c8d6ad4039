"""Score `describe` on original CLEVR pictures: python benchmarks/original_clevr.py FOLDER

FOLDER holds the pictures and their ground truth, as scenes.json.
"""

import json
import math
import sys
from collections import Counter
from pathlib import Path

import wellposed

NEAR = 20  # pixels between a centre and the true one, in a 480 x 320 picture


def partners(scene, truth) -> dict[int, int]:
    """For each object that was seen, the true one that it is, nearest first."""
    pairs = sorted(
        (math.dist((item.x, item.y), real["pixel_coords"][:2]), i, j)
        for i, item in enumerate(scene.objects)
        for j, real in enumerate(truth["objects"])
    )
    partner: dict[int, int] = {}
    for distance, i, j in pairs:
        if distance < NEAR and i not in partner and j not in partner.values():
            partner[i] = j
    return partner


def score(model: wellposed.RelationModel, folder: Path) -> dict[str, float]:
    objects: Counter[str] = Counter()
    relations: Counter[str] = Counter()
    for truth in json.loads((folder / "scenes.json").read_text())["scenes"]:
        scene = model.describe(folder / truth["image_filename"])
        partner = partners(scene, truth)
        right = [
            scene.objects[i].attributes.items() <= truth["objects"][j].items() for i, j in partner.items()
        ]
        objects.update(true=len(truth["objects"]), claimed=len(scene.objects), right=sum(right))
        # CLEVR lists, for each object, the objects that are (say) left of it.
        holding = {
            (subject, relation, other)
            for relation, lists in truth["relationships"].items()
            for other, subjects in enumerate(lists)
            for subject in subjects
        }
        claimed = [
            (partner.get(r.subject), r.relation, partner.get(r.object))
            for r in scene.relations
            if r.relation in model.engine.directed  # CLEVR's truth says nothing of near and far
        ]
        relations.update(true=len(holding), claimed=len(claimed), right=len(holding & {*claimed}))
    return {
        "objects": objects["true"],
        "recall": objects["right"] / objects["true"],
        "precision": objects["right"] / objects["claimed"],
        "relations": relations["true"],
        "relation_recall": relations["right"] / relations["true"],
        "relation_precision": relations["right"] / relations["claimed"],
    }


if __name__ == "__main__":
    print(json.dumps(score(wellposed.load(*sys.argv[2:]), Path(sys.argv[1])), indent=1))
