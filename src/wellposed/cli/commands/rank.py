"""Sort descriptions by how well they match a picture.

Example: wellposed rank cube.png --from descriptions.txt
"""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from wellposed.cli.lines import descriptions_in
from wellposed.cli.options import (
    add_detector,
    add_json,
    add_model,
    add_show,
    chosen_model,
)
from wellposed.cli.output import verdict_line
from wellposed.io.files import require_not_input
lazy from wellposed.core import showing
lazy from wellposed.io.images import require_writable, write_image


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("image", type=Path)
    parser.add_argument(
        "--from", dest="source", type=Path, required=True, metavar="FILE", help="one description a line"
    )
    add_model(parser)
    add_detector(parser)
    add_show(parser)
    add_json(parser)


def run(options: Namespace) -> None:
    if options.show:
        require_not_input(options.show, options.image, options.source)
        require_writable(options.show)
    with descriptions_in(options.source) as texts:
        model = chosen_model(options)
        ranked = model.rank(options.image, texts)
    for item in ranked:
        print(
            json.dumps(asdict(item))
            if options.json
            else verdict_line(item.holds, item.energy, item.description)
        )
    if options.show:
        picture = model.open(options.image)
        (best,) = model.check_each([picture], [model.understand(ranked[0].description)])
        write_image(options.show, showing.checked(picture, best, model.vocabulary))
