"""Open the playground, a web page for this machine alone.

Example: wellposed serve --model rooms --port 8000
"""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import LOADING, add_device, add_diffusion, given


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="(default: the first free one from 7860)")
    parser.add_argument(
        "--model",
        dest="models",
        action="append",
        metavar="MODEL",
        help="replaces the default of its kind: clevr, orchard or photos; repeatable",
    )
    add_device(parser)
    add_diffusion(parser)


def run(options: Namespace) -> None:
    wellposed.serve(*options.models or (), **given(options, "port", *LOADING))
