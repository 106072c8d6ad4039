"""Count how often steered pictures are as asked, at the first try and after retries.

Example: wellposed eval steering -n 100 --no-rule
"""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import (
    SAMPLING,
    add_detector,
    add_json,
    add_model,
    add_retries,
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
    group = add_sampling(parser)
    add = group.add_argument
    add("--steering", type=float, nargs="+", metavar="STRENGTH", help="one or more to compare (default: 1)")
    add_retries(group)
    add = parser.add_argument_group("the orchard").add_argument
    add("--relations", type=int, nargs="+", metavar="K", help="in each request (default: 1 2 3)")
    add("--no-rule", action="store_true", help="do not learn the fruit rule, and leave out its rows")


def run(options: Namespace) -> None:
    settings = given(options, "n", "seed", "detector", "relations", *SAMPLING)
    if options.no_rule:
        settings.setdefault("rules", ())
    report_scores(wellposed.evaluate_steering(chosen_pipeline(options), **settings), options.json)
