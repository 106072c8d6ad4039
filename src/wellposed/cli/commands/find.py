"""Search a folder for the pictures that best match a description.

Example: wellposed find "a dog on a sofa" Pictures --top 10
"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

import wellposed
from wellposed.cli.options import (
    add_cache,
    add_detector,
    add_json,
    add_model,
    chosen_model,
)
from wellposed.cli.output import printable, remark, report, verdict_line
from wellposed.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("description")
    parser.add_argument("folder", type=Path)
    add_model(parser, "photos")
    parser.add_argument("--top", type=int, metavar="N", help="list only the best N (default: all)")
    add_json(parser)
    add_detector(parser)
    add_cache(parser)


def run(options: Namespace) -> int:
    if options.top is not None and options.top < 1:
        raise InputError(f"--top must be 1 or more, not {options.top}.")
    model = chosen_model(options)
    found = wellposed.find(options.description, options.folder, model=model, cache=options.cache)
    remark(f"Read as: {model.reading(options.description)}")
    for row in found[: options.top]:
        if options.json:
            report(json.dumps(row.to_json()))
        elif row.energy is not None:
            report(verdict_line(bool(row.holds), row.energy, row.image, row.reason))
    unread = [row for row in found if row.holds is None]
    for row in unread:
        remark(printable(f"wellposed: {row.reason}"))
    remark(f"It holds in {sum(bool(row.holds) for row in found):,} of {len(found) - len(unread):,} pictures.")
    return 2 if unread else 0
