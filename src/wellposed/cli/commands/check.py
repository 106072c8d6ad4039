"""Say whether a description is true of a picture, with a verdict for each statement.

Example: wellposed check cube.png "a red cube left of a ball"
Example: wellposed check beach.jpg "a dog on a surfboard" --model photos --show boxes.png
"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from wellposed.cli.options import (
    add_detector,
    add_json,
    add_model,
    add_show,
    chosen_model,
)
from wellposed.cli.output import remark, verdict_line
from wellposed.io.files import require_not_input
lazy from wellposed.core import showing
lazy from wellposed.io.images import read_image, require_writable, write_image


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("image", type=Path)
    parser.add_argument("description")
    add_model(parser)
    add_detector(parser)
    add_show(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    if options.show:
        require_not_input(options.show, options.image)
        require_writable(options.show)
    model = chosen_model(options)
    check = model.check(options.image, options.description)
    remark(f"Read as: {model.reading(options.description)}")
    if options.json:
        print(json.dumps(check.to_json()))
    else:
        for verdict in check.verdicts:
            print(verdict_line(verdict.holds, verdict.energy, verdict.statement, verdict.reason))
    if options.show:
        write_image(options.show, showing.checked(read_image(options.image), check, model.vocabulary))
    return not check.holds
