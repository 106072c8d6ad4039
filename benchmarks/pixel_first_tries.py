"""A pixel model's first tries, without the hours that retries take on a CPU.

python benchmarks/pixel_first_tries.py MODEL [-n 50] [--sheet FILE]. It has `eval relations`' requests.
"""

import json
from argparse import ArgumentParser

import wellposed
from wellposed.evaluation.relations import reading, testsets
from wellposed.evaluation.relations.drawing import Trial
from wellposed.evaluation.relations.protocol import choose_judge, choose_world
from wellposed.evaluation.shares import share
from wellposed.fitting.cluster import Cluster
from wellposed.io.images import grid, resized
from wellposed.language.variations import inverted, is_reversible

SEED = 0
SHOWN = 8


def accepted(judge, images, wanted):
    return [sight.accepts(description) for sight, description in zip(judge.see(images), wanted)]


def edited(model, judge, test):
    """Requests invert all of a picture's relations. Those that the judge already accepts are left out."""
    pairs = zip(test.images, test.descriptions)
    asked = [
        (image, inverted(true, test.vocabulary))
        for image, true in pairs
        if is_reversible(true, test.vocabulary)
    ]
    images, wanted = zip(*(pair for pair, holds in zip(asked, accepted(judge, *zip(*asked))) if not holds))
    right = accepted(judge, model.redraw(images, wanted, range(len(images)), 0), wanted)
    return [sum(right), len(right)]


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("-n", type=int, default=50)
    parser.add_argument("--sheet")
    options = parser.parse_args()
    model = wellposed.load(options.model)
    cluster = Cluster(model.device)
    world = choose_world(model.vocabulary, None, None)
    judge = choose_judge(model, None, world)
    sets = testsets.built_in(world, options.n, SEED, cluster)
    tests = {row: test for row, test in sets.items() if test.images}
    print("judge", json.dumps(Trial(model, judge, SEED, cluster).judge_scores([*tests.values()])), flush=True)
    for row, test in tests.items():
        ways = {"composed": model} | ({"holistic": model.as_holistic()} if row > 1 else {})
        for name, way in ways.items():
            results = way.generate(test.descriptions, seed=SEED, retries=0)
            right = accepted(judge, [result.image for result in results], test.descriptions)
            scores = {
                "right": share(right),
                "passed": sum(result.ok for result in results),
                "wrongly_passed": sum(result.ok and not holds for result, holds in zip(results, right)),
                "equivalence": reading.equivalence(reading.model_reader(way), test, SEED, cluster),
            }
            print(row, name, json.dumps(scores), flush=True)
        print(row, "edited", edited(model, judge, test), flush=True)
    if options.sheet:
        rows = []
        for test in tests.values():
            results = model.generate(test.descriptions[0], SHOWN, retries=0)
            rows.append((results[0].description, [resized(result.image, (128, 128)) for result in results]))
        grid(rows).save(options.sheet)


if __name__ == "__main__":
    main()
