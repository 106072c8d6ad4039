"""Learn the orchard's rules, and count the fruit that obeys them.

Example: wellposed eval rules -n 100
"""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import add_diffusion, add_json, add_model, add_seed, chosen_pipeline, given
from wellposed.cli.output import report_scores


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser, "orchard")
    parser.add_argument("-n", type=int, help="pictures a cell (default: 500)")
    add_seed(parser)
    add_json(parser)
    add_diffusion(parser)


def run(options: Namespace) -> None:
    scores = wellposed.evaluate_rules(chosen_pipeline(options), **given(options, "n", "seed"))
    report_scores(scores, options.json)
