"""Train a model. Repeat the command to resume.

Example: wellposed train data -o model
"""

from argparse import ArgumentParser, Namespace
from typing import Any

import wellposed
from wellposed.cli.options import add_detector, add_training, given
from wellposed.cli.output import report
lazy from wellposed.core.learning import NOT_LEARNED, UNSURE

SHARES = ("read", "chance", "drawn")
REFUSED = (
    "Not learned: {}. The model refuses these words. Check that the pictures show them and that no two "
    "mean the same, or raise --effort."
)
UNTESTED = "Too few held-out cases to tell: {}. Look at the pictures before you rely on these words."


def add_arguments(parser: ArgumentParser) -> None:
    add_training(parser)
    parser.add_argument(
        "--engine",
        default="objects",
        help="objects (the default); pixels, the paper's model; photos, from COCO-format files; "
        "or diffusion, a small text-to-image pipeline",
    )
    add = parser.add_argument_group("objects and photos").add_argument
    add(
        "--start",
        metavar="MODEL",
        help="keep this model's reading and painting, and learn only arrangements; "
        "for diffusion and --preset annealed, begin with its weights",
    )
    add("--also-read", action="append", metavar="DATA", help="other looks to read but not draw; repeatable")
    parser.add_argument_group("objects").add_argument(
        "--find-by",
        choices=["captions", "cutouts"],
        help="how it learns to find objects (default: cutouts for flat, hollow or thin things)",
    )
    add_detector(parser.add_argument_group("photos"))
    add = parser.add_argument_group("diffusion").add_argument
    add("--nouns", nargs="+", metavar="NOUN", help="things in the captions to learn to locate and to check")
    add("--minutes", type=float, help="train for this long, in place of --effort; for --preset annealed too")
    add = parser.add_argument_group("pixels").add_argument
    add(
        "--preset",
        choices=["small", "annealed", "paper"],
        help="32 px in minutes, 64 px in hours, or the authors' 128 px (default: small)",
    )
    add(
        "--embedding",
        choices=["attributes", "phrases", "sentence"],
        help="of a relation (default: attributes)",
    )
    add("--text-encoder", metavar="MODEL", help="a folder or hub id, for phrases or sentence (default: CLIP)")
    add("--holistic", action="store_true", help="the baseline: one condition for a whole description")
    add("--augment", action="store_true", help="crop and tint the pictures of the replay buffer")


def run(options: Namespace) -> None:
    names = vars(options).keys() - {"data", "out", "run"}
    model = wellposed.train(options.data, options.out, **given(options, *sorted(names)))
    info = getattr(model, "info", {})
    report(_text(options.out, info) if "captions_read" in info.get("held_out", ()) else options.out)


def _text(folder: str, info: dict[str, Any]) -> str:
    held_out = info["held_out"]
    text = (
        f"{folder}: of {held_out['pictures']} held-out captions, the model finds "
        f"{held_out['captions_read']:.1%} true of their pictures, and draws "
        f"{held_out['captions_drawn']:.1%} right at the first try, by its own check."
    )
    if "chosen_step" in info:
        text += f" It is the average at step {info['chosen_step']}; rollbacks: {info['rollbacks']}."
    return f"{_marks(held_out['words'])}\n{text}" if "words" in held_out else text


def _marks(marks: dict[str, dict[str, Any]]) -> str:
    words = {row.get("phrase", name): row for name, row in marks.items()}
    width = max(len(word) for word in words)
    lines = [f"{'':{width}}  cases   read  by chance  drawn"]
    for word, row in words.items():
        read, chance, drawn = ("-" if row[key] is None else f"{row[key]:.0%}" for key in SHARES)
        lines.append(
            f"{word:{width}}  {row['cases']:5}  {read:>5}  {chance:>9}  {drawn:>5}  {row['verdict']}"
        )
    for verdict, meaning in ((NOT_LEARNED, REFUSED), (UNSURE, UNTESTED)):
        if named := [word for word, row in words.items() if row["verdict"] == verdict]:
            lines.append(meaning.format(", ".join(named)))
    return "\n".join(lines)
