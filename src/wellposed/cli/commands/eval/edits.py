"""Count how often each kind of edit does what it is told.

Example: wellposed eval edits -n 30 --kinds move remove
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import wellposed
from wellposed.cli.options import add_json, add_model, add_seed, given
from wellposed.cli.output import report_scores
lazy from wellposed.models import load_relations


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("-n", type=int, help="edits of each kind (default: 100)")
    add("--data", type=Path, help="a test set, or original CLEVR pictures with scenes.json (default: render)")
    add("--kinds", nargs="+", metavar="KIND", help="such as move remove (default: all)")
    add_seed(parser)
    add_json(parser)


def run(options: Namespace) -> None:
    model = load_relations(options.model, options.device)
    scores = wellposed.evaluate_edits(model, **given(options, "data", "n", "kinds", "seed"))
    report_scores(scores, options.json)
