"""Run `eval relations` on every bundled model, for docs/results.md: python benchmarks/results.py [PART]...

Each part's scores are kept in runs/results, so a stopped run goes on. Delete that folder to measure afresh.
"""

import sys
from functools import partial
from pathlib import Path

import wellposed
from wellposed.cli.output import report_scores
from wellposed.io.files import read_json, write_json

WORK = Path(__file__).parents[1] / "runs" / "results"
evaluate = partial(wellposed.evaluate_relations, frechet=False)


def by_classifier():
    data = wellposed.make_data("clevr", WORK / "judging", 6000, test_size=0, seed=3)
    return evaluate("clevr", judge=wellposed.train_judge(data, WORK / "classifier"), n=200)


PARTS = {
    "clevr": partial(evaluate, "clevr", frechet=True),
    "classifier": by_classifier,
    "rooms": partial(evaluate, "rooms", n=500),
    "blocks": partial(evaluate, "blocks", n=500),
    "pixels": partial(evaluate, "blocks-pixels", n=300),
    "clevr-pixels": partial(evaluate, "clevr-pixels", n=50),
    "toys": partial(evaluate, "clevr", world="toys", n=300),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        path = WORK / f"{name}.json"
        if not path.exists():
            write_json(path, PARTS[name]())
        print(f"\n{name}")
        report_scores(read_json(path), as_json=False)
