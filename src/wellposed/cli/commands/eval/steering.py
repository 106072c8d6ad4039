"""Count how often steered pictures are as asked."""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import (
    SAMPLING,
    add_detector,
    add_json,
    add_model,
    add_sampling,
    add_seed,
    chosen_pipeline,
    given,
)
from wellposed.cli.output import report_scores


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, "orchard")
    parser.add_argument("-n", type=int, help="pictures a row (default: 500)")
    add_detector(parser)
    add_seed(parser)
    add_json(parser)
    add = add_sampling(parser).add_argument
    add("--steering", type=float, nargs="+", metavar="STRENGTH", help="one or more to compare (default: 1)")


def run(options: Namespace) -> None:
    settings = given(options, "n", "seed", "detector", *SAMPLING)
    report_scores(wellposed.evaluate_steering(chosen_pipeline(options), **settings), options.json)
