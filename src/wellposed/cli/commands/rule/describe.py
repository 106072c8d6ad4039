"""Have a chat model draft a rule's sentence.

Example: wellposed rule describe "fruit and trees"
"""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import add_device, given


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("topic", help='such as "fruit and trees"')
    parser.add_argument(
        "--model", help="a chat model's hub id or folder (default: HuggingFaceTB/SmolLM2-1.7B-Instruct)"
    )
    add_device(parser)


def run(options: Namespace) -> None:
    print(wellposed.describe_rule(options.topic, **given(options, "model", "device")))
