"""Fine-tune CLIP, as a baseline.

Example: wellposed train-clip data -o tuned-clip
"""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import add_training, given
from wellposed.cli.output import report


def add_arguments(parser: ArgumentParser) -> None:
    add_training(parser)
    parser.add_argument("--clip", metavar="MODEL", help="a folder or hub id (default: CLIP ViT-B/32)")


def run(options: Namespace) -> None:
    settings = given(options, "clip", "vocabulary", "seed", "effort", "device")
    report(wellposed.train_clip(options.data, options.out, **settings))
