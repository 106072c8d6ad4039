"""Train a judge for `eval relations`.

Example: wellposed train-judge data -o judge
"""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import add_training, given
from wellposed.cli.output import report


def add_arguments(parser: ArgumentParser) -> None:
    add_training(parser)
    add = parser.add_argument
    add("--from-truth", action="store_true", help="train a detector on the ground truth of `wellposed data`")
    add("--smallest", type=int, metavar="PX", help="also learn pictures reduced to this side")


def run(options: Namespace) -> None:
    settings = given(options, "vocabulary", "from_truth", "smallest", "seed", "effort", "device")
    report(wellposed.train_judge(options.data, options.out, **settings))
