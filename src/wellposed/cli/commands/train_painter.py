"""Teach an objects model to paint large pictures. Repeat the command to resume.

Example: wellposed data clevr -n 400 --size 512 --samples 9 --test-size 0 -o data-512
Example: wellposed train-painter data-512 --model my-model -o my-large-model
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import wellposed
from wellposed.cli.options import add_device, add_out, add_seed, given
from wellposed.cli.output import report


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="large pictures of the model's world, as `train` takes them")
    add("--model", required=True, help="the model that gets the painter; it is copied, not changed")
    add_out(parser, "a folder")
    add("--effort", type=float, default=1.0, help="scales the number of steps (default: 1)")
    add("--minutes", type=float, help="train for this long, in place of --effort")
    add_seed(parser)
    add_device(parser)


def run(options: Namespace) -> None:
    settings = given(options, "model", "seed", "effort", "minutes", "device")
    model = wellposed.train_painter(options.data, options.out, **settings)
    report(f"{options.out}: the model paints pictures of up to {model.largest_size} px.")
