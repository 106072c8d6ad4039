"""Run the rules paper's sweeps. Repeat the command to resume.

Example: wellposed rule ablate photos --model orchard --scene "fruits on the tree" \\
    --description "The fruit hangs by its stalk." --sweeps negative --seeds 5 --clip none -o sweeps
"""

import json
from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import (
    add_json,
    add_out,
    given,
    require_alone,
)
from wellposed.cli.rule_options import (
    add_learning,
    add_scoring,
    learning_settings,
    scoring_settings,
)
lazy from wellposed.evaluation.rules.ablating import markdown


def add_arguments(parser: ArgumentParser) -> None:
    add_out(parser, "a folder")
    add_learning(parser)
    parser.add_argument(
        "--sweeps",
        nargs="+",
        metavar="NAME",
        help="of vectors, prompt, photos, omega, negative, steps (default: all)",
    )
    parser.add_argument("--seeds", type=int, metavar="N", help="runs of each variant (default: 1)")
    parser.add_argument(
        "--judge",
        action="store_true",
        default=None,
        help="count fruit with the orchard's judge (default: if the model is of that world)",
    )
    add_json(parser)
    add_scoring(parser).add_argument(
        "--counted",
        type=int,
        metavar="N",
        help="on the orchard, pictures a cell for the judge (default: 150)",
    )


def run(options: Namespace) -> None:
    require_alone("`rule ablate`")
    settings = (
        given(options, "sweeps", "seeds", "counted", "judge")
        | scoring_settings(options)
        | learning_settings(options)
    )
    table = wellposed.ablate_rule(options.photos, options.out, **settings)
    print(json.dumps(table) if options.json else markdown(table))
