"""Show a rule's settings, and whether it took.

Example: wellposed rule info hang.safetensors
"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

import wellposed
from wellposed.cli.options import (
    add_json,
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rule", type=Path)
    add_json(parser)


def run(options: Namespace) -> None:
    settings = wellposed.Rule.load(options.rule).info()
    if options.json:
        print(json.dumps(settings))
        return
    for key, value in settings.items():  # escaped, since a file's header may hold anything
        print(f"{json.dumps(key)[1:-1]:20}{json.dumps(value, ensure_ascii=False)}")
