"""Run the relations paper's protocols: generation, editing, equivalence and retrieval.

Example: wellposed eval relations --model clevr -n 300
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import wellposed
from wellposed.cli.options import add_json, add_model, add_seed, given
from wellposed.cli.output import report_scores
from wellposed.worlds.catalog import world_names
lazy from wellposed.models import load_relations


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("-n", type=int, help="requests a row (default: 1000)")
    add("--data", type=Path, metavar="FILE", help="a test npz or a folder of them (default: render them)")
    add(
        "--world",
        choices=world_names(),
        help="whose test sets to render (default: the one with the model's words)",
    )
    add(
        "--judge",
        type=Path,
        metavar="DIR",
        help="a folder from train-judge (default: the world's bundled one)",
    )
    add("--holistic", metavar="MODEL", help="a pixel model to score as the holistic baseline")
    add(
        "--clip",
        action="append",
        metavar="MODEL",
        help="a CLIP folder or hub id to score as a baseline; repeatable",
    )
    add("--no-frechet", action="store_true", help="skip the Fréchet distance, which downloads DINOv2")
    add_seed(parser)
    add_json(parser)


def run(options: Namespace) -> None:
    model = load_relations(options.model, options.device)
    settings = given(options, "data", "world", "judge", "holistic", "clip", "n", "seed")
    report_scores(
        wellposed.evaluate_relations(model, frechet=not options.no_frechet, **settings), options.json
    )
