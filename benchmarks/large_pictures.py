"""Measure the large painter: python benchmarks/large_pictures.py WORLD FOLDER [-n 300] [--model M]

FOLDER keeps the true renders, at 512 px with 64 samples a pixel. They take about 2 core-seconds each.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import wellposed
from wellposed.evaluation.judges.judge import load_judge
from wellposed.evaluation.relations.frechet import Features, frechet_distance
from wellposed.io.storage import BUNDLED
from wellposed.language.description import Description
from wellposed.worlds.catalog import load_world
from wellposed.worlds.make import sample_example
from wellposed.worlds.render import BATCH, render

SIZE = 512
SAMPLES = 64
SEEN_AT = 448
# No model was trained or tuned on these.
TRUE_SEED = 9101
REQUEST_SEED = 9102
NEAR = 6  # pixels, at 128 px, between a centre and the one that the judge finds


def requests(world, count):
    """All the objects of other true scenes, with one of their relations."""
    wanted = []
    for index in range(count):
        scene, named = sample_example(world, REQUEST_SEED, 0, index)
        others = [world.vocabulary.thing(solid.attributes) for solid in scene.solids]
        for thing in named.objects:
            others.remove(thing)
        wanted.append(Description((*named.objects, *others), named.facts))
    return wanted


def judged(judge, wanted, layouts, images):
    """An object is named right if the judge finds one there with all its attributes."""
    right = []
    sights = judge.see(images)
    for layout, sight in zip(layouts, sights):
        for kind, box in zip(layout.attributes.tolist(), layout.boxes.cpu().numpy()):
            near = np.linalg.norm(sight.pixels - box[:2], axis=1) < NEAR
            right.append(any(list(sight.attributes[index]) == kind for index in np.flatnonzero(near)))
    accepted = [sight.accepts(description) for sight, description in zip(sights, wanted)]
    return {"objects": len(right), "named": np.mean(right), "accepted": np.mean(accepted)}


def distances(features, true, sets):
    """The distance depends on the number of pictures, so two halves of the true set have a row too."""
    reference = np.array(features(true))
    half = len(true) // 2
    scores = {"true, halves": frechet_distance(reference[:half], reference[half:])}
    for name, images in sets.items():
        drawn = np.array(features(images))
        scores[name] = frechet_distance(reference, drawn)
        scores[f"{name}, halves"] = frechet_distance(reference[:half], drawn[:half])
    return scores


def speed(world, model, rounds):
    """Core-seconds a picture, in turns, after one turn to warm up. Both draw the same objects."""
    lighting = replace(world.lights, samples=SAMPLES)
    wanted = requests(world, (rounds + 1) * BATCH)
    spent = []
    for start in range(0, len(wanted), BATCH):
        began = time.process_time()
        scenes = [sample_example(world, REQUEST_SEED, 0, start + index)[0] for index in range(BATCH)]
        render(world, scenes, lighting, start, SIZE)
        between = time.process_time()
        model.generate(wanted[start : start + BATCH], size=SIZE)
        spent.append([between - began, time.process_time() - between])
    rendering, generating = np.mean(spent[1:], 0) / BATCH
    return {"rendering": rendering, "generating": generating, "ratio": rendering / generating}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world")
    parser.add_argument("folder", type=Path)
    parser.add_argument("-n", type=int, default=300)
    parser.add_argument("--model")
    parser.add_argument("--only", choices=["judge", "frechet", "speed"])
    options = parser.parse_args()
    world = load_world(options.world)
    model = wellposed.load(options.model or options.world)

    def report(name, scores):
        print(name, json.dumps(scores), flush=True)

    if options.only in (None, "speed"):
        report("speed", speed(world, model, 2))
    if options.only == "speed":
        return
    wanted = requests(world, options.n)
    results = model.generate(wanted, size=SIZE)
    layouts = [result.layout for result in results]
    sets = {
        "painted": [result.image for result in results],
        "enlarged": [model.paint(own).resize((SIZE, SIZE), Image.Resampling.BICUBIC) for own in layouts],
    }
    if options.only != "frechet":
        judge = load_judge(BUNDLED / f"{options.world}-judge")
        report("own check", np.mean([result.ok for result in results]))
        report("judge, 512 px", judged(judge, wanted, layouts, sets["painted"]))
        report("judge, 128 px", judged(judge, wanted, layouts, [model.paint(own) for own in layouts]))
    if options.only != "judge":
        look = {"size": SIZE, "samples": SAMPLES}
        wellposed.make_data(options.world, options.folder, options.n, test_size=0, seed=TRUE_SEED, **look)
        with np.load(options.folder / "train.npz") as archive:
            true = [Image.fromarray(picture) for picture in archive["ims"]]
        report("frechet", distances(Features(model.device, SEEN_AT), true, sets))


if __name__ == "__main__":
    main()
