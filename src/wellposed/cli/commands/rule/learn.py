"""Learn a rule from photos. Repeat the command to resume."""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import add_out
from wellposed.cli.output import report
from wellposed.cli.rule_options import (
    add_learning,
    learning_settings,
)


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser, "NAME.safetensors")
    add_learning(parser)
    parser.add_argument(
        "--previews", type=int, metavar="N", help="preview grids after the first (default: up to 4)"
    )


def run(options: Namespace) -> None:
    settings = learning_settings(options)
    wellposed.learn_rule(options.photos, options.out, previews=options.previews, **settings)
    report(options.out)
