"""Learn a rule from photos. Repeat the command to resume.

It prints the rule's file, and says whether the rule took. The exit status is 1 if it did not.

Example: wellposed rule learn photos --model orchard --scene "fruits on the tree" \\
    --description "The fruit hangs by its stalk." -o hang.safetensors
"""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import add_out
from wellposed.cli.output import remark, report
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


def run(options: Namespace) -> int:
    settings = learning_settings(options)
    rule = wellposed.learn_rule(options.photos, options.out, previews=options.previews, **settings)
    report(options.out)
    remark(rule.verdict)
    return 1 if rule.took is False else 0
