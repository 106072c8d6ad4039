"""Measure every relation model and write docs/results.md: python benchmarks/results.py [PART]...

Each part's scores are kept in runs/results, so a stopped run goes on. Delete that folder to measure afresh.
Naming parts measures only those, and writes no page.
"""

import sys
from functools import partial
from pathlib import Path

import wellposed
from wellposed.io.files import read_json, write_json, write_text
from wellposed.io.images import grid, write_png

ROOT = Path(__file__).parents[1]
WORK = ROOT / "runs" / "results"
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
    "toys": partial(evaluate, "clevr", world="toys", n=300),
}
# Tables 1 and 2 of Liu et al. (2021), in percent. Table 1 has generation and then editing.
PAPER = {
    "CLEVR": {
        "StyleGAN2": [10.68, 2.46, 0.54, 10.04, 2.10, 0.46],
        "StyleGAN2 (CLIP)": [65.98, 9.56, 1.78, None, None, None],
        "CLIP embedding": [94.79, 48.42, 18.00, 95.56, 52.78, 16.32],
        "learned embedding": [97.79, 69.55, 37.60, 97.52, 65.88, 32.38],
    },
    "iGibson": {
        "StyleGAN2": [12.46, 2.24, 0.60, 11.04, 2.18, 0.84],
        "StyleGAN2 (CLIP)": [49.20, 17.06, 5.10, None, None, None],
        "CLIP embedding": [74.02, 43.03, 19.59, 78.12, 32.84, 12.66],
        "learned embedding": [78.27, 45.03, 19.39, 84.16, 44.10, 20.76],
    },
    "equivalence": {
        "classifier": [52.82, 27.76, 14.92],
        "CLIP": [37.02, 14.40, 5.52],
        "fine-tuned CLIP": [60.02, 35.38, 20.9],
        "CLIP embedding": [70.68, 50.48, 38.06],
        "learned embedding": [74.76, 57.76, 44.86],
    },
}
SHOWN = [
    "a red cube above a blue cube",
    "a yellow cube below a green cube",
    "a green cube above a red cube. the red cube above a yellow cube",
    "a blue cube above a yellow cube. a red cube below a green cube",
]


def measured(name):
    path = WORK / f"{name}.json"
    if not path.exists():
        write_json(path, PARTS[name]())
    return read_json(path)


def cell(value):
    if isinstance(value, float):
        return f"{value:.1f}"
    if isinstance(value, int):
        return f"{value:,}"
    return value or ""


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *([name, *map(cell, row)] for name, row in rows.items())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def percents(scores, kinds, key="accuracy", rows="123"):
    return [100.0 * scores[kind][row][key] for kind in kinds for row in rows]


def quoted(name):
    return {f"Paper: {method}": [v and f"{v:.2f}" for v in row] for method, row in PAPER[name].items()}


def drawing(ours, paper=None):
    rows = {}
    for name, scores in ours.items():
        sizes = dict.fromkeys(f"{scores[kind]['1']['n']:,}" for kind in ("generation", "editing"))
        for label, key in (("**{}**", "accuracy"), ("{}, first try", "first_try")):
            rows[label.format(name)] = [*percents(scores, ("generation", "editing"), key), " / ".join(sizes)]
    rows |= {name: [*row, 5000] for name, row in (quoted(paper) if paper else {}).items()}
    heads = ["%", "Generation, 1 relation", "2", "3", "Editing, 1", "2", "3", "Requests a cell"]
    return table(heads, rows)


def more_relations(clevr):
    rows = {
        label: [*percents(clevr, ["generation"], key, "58"), clevr["generation"]["8"]["n"]]
        for label, key in (("`clevr`", "accuracy"), ("`clevr`, first try", "first_try"))
    }
    return table(["%", "Generation, 5 relations", "8", "Requests a cell"], rows)


def statements(models):
    def shown(row):
        return row and f"{100 * row['accuracy']:.1f} ({100 * row['chance']:.0f})"

    kinds = dict.fromkeys(kind for scores in models.values() for kind in scores["statements"])
    rows = {kind: [shown(scores["statements"].get(kind)) for scores in models.values()] for kind in kinds}
    rows["Requests a cell"] = [min(row["n"] for row in s["statements"].values()) for s in models.values()]
    return table(["%", *models], rows)


def clear(models):
    rows = {name: percents(scores, ["generation"], "clear") for name, scores in models.items()}
    return table(["Right and clear, %", "Generation, 1 relation", "2", "3"], rows)


def reading(readers):
    rows = {
        name: [*percents(s, ["equivalence"]), 100.0 * s["retrieval"]["top_1"], s["retrieval"]["n"]]
        for name, s in readers.items()
    }
    for name, row in quoted("equivalence").items():
        rows[name.replace("Paper", "Paper, on CLEVR")] = [*row, None, 5000]
    return table(["%", "Equivalence, 1 relation", "2", "3", "Retrieval", "Pictures a cell"], rows)


def judges(judged):
    keys = ("accepts_true", "accepts_inverted", "accepts_wrong_attribute")
    rows = {name: [*(100.0 * s["judge"][key] for key in keys), s["judge"]["n"]] for name, s in judged.items()}
    return table(["Accepts, %", "True", "Inverted", "With a wrong attribute", "Relations"], rows)


def other_relations(models):
    keys = ("accepts_true_other", "accepts_false_other")
    rows = {name: [100.0 * scores["judge"][key] for key in keys] for name, scores in models.items()}
    return table(["The detector accepts, %", "True", "False"], rows)


def variety(models):
    rows = {}
    for name, scores in models.items():
        for relations, row in scores["generation"].items():
            spreads = [f"{row[key]:.2f}" for key in ("spread_x", "spread_y")]
            rows[f"{name}, {relations}"] = [*spreads, 100.0 * row["physical"], 100.0 * row["full_margin"]]
    heads = ["Model, relations", "Spread across", "Spread down", "Physical, %", "At the full margin, %"]
    return table(heads, rows)


def page():
    clevr, classifier, rooms, blocks, pixels, toys = map(measured, PARTS)
    holistic = pixels["baselines"]["holistic"]
    on_a_floor = {"`clevr`": clevr, "`rooms`": rooms}
    of_objects = on_a_floor | {"`blocks`": blocks}
    readers = {
        "`clevr`": clevr,
        "Baseline on CLEVR: our yes/no classifier": classifier["baselines"]["judge"],
        "`rooms`": rooms,
        "`blocks`": blocks,
        "`blocks-pixels`": pixels,
        "Baseline on blocks: holistic": holistic,
    }
    judged = {
        "CLEVR's detector": clevr,
        "CLEVR's yes/no classifier": classifier,
        "Rooms' detector": rooms,
        "Blocks' detector": blocks,
        "The same, at 32 px": pixels,
    }
    template = (ROOT / "benchmarks" / "results.md.in").read_text(encoding="utf-8")
    return template.format(
        clevr=drawing({"`clevr`": clevr, "`clevr` by the yes/no classifier": classifier}, "CLEVR"),
        more=more_relations(clevr),
        rooms=drawing({"`rooms`": rooms}, "iGibson"),
        blocks=drawing({"`blocks`": blocks, "`blocks-pixels`": pixels, "Holistic baseline": holistic}),
        statements=statements(of_objects),
        clear=clear(on_a_floor),
        reading=reading(readers),
        gallery=classifier["retrieval"]["gallery"],
        toys=toys["retrieval"],
        judges=judges(judged),
        other_relations=other_relations(of_objects),
        variety=variety(of_objects | {"`blocks-pixels`": pixels}),
        frechet=clevr["frechet"],
    )


def write_grid():
    model = wellposed.load("blocks-pixels")
    rows = [
        (text, [result.image.resize((64, 64), 0) for result in model.generate(text, 12)]) for text in SHOWN
    ]
    write_png(ROOT / "docs" / "pixels.png", grid(rows))


if __name__ == "__main__":
    for part in sys.argv[1:]:
        measured(part)
    if not sys.argv[1:]:
        write_text(ROOT / "docs" / "results.md", page())
        write_grid()
