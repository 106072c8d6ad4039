"""List the objects in pictures, and the relations that hold.

Example: wellposed describe cube.png --json
"""

import json
from argparse import ArgumentParser, Namespace

from wellposed.cli.options import (
    add_detector,
    add_json,
    add_model,
    add_show,
    chosen_model,
    refuse,
)
from wellposed.cli.output import complain
from wellposed.errors import InputError
from wellposed.io.files import require_not_input
lazy from wellposed.core import showing
lazy from wellposed.core.model import Model
lazy from wellposed.core.scene import CROWD, Scene
lazy from wellposed.io.images import read_image, require_writable, write_image


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", metavar="image")
    add_model(parser)
    parser.add_argument(
        "--nouns",
        nargs="+",
        metavar="NOUN",
        help="for --model photos: what to look for (default: everyday things)",
    )
    add_detector(parser)
    add_show(parser)
    add_json(parser)


def run(options: Namespace) -> int:
    if options.show:
        if len(options.images) > 1:
            raise InputError("--show draws one picture. Give one.")
        require_not_input(options.show, *options.images)
        require_writable(options.show)
    model = chosen_model(options)
    settings = {}
    if not model.vocabulary.open_nouns:
        refuse(options, f"{options.model}, which has its own words", "nouns")
    elif options.nouns:
        settings["nouns"] = [
            noun.strip() for nouns in options.nouns for noun in nouns.split(",") if noun.strip()
        ]
    status = 0
    for image in options.images:
        try:
            scene = model.describe(image, **settings)
        except InputError as error:  # one bad file does not stop the rest
            complain(error)
            status = 2
            continue
        print(json.dumps({"image": image, **scene.to_json()}) if options.json else _text(image, scene, model))
        if options.show:
            picture = read_image(image)
            write_image(
                options.show, showing.boxed(picture, showing.marks(scene, picture.size, model.vocabulary))
            )
    return status


def _text(name: str, scene: Scene, model: Model) -> str:
    count = len(scene.objects)
    lines = [f"{name}: {count} {'object' if count == 1 else 'objects'}"]
    for index, (phrase, relations) in enumerate(scene.in_words(model.vocabulary)):
        item = scene.objects[index]
        lines.append(f"  {index}: {phrase} at ({item.x:.0f}, {item.y:.0f})")
        lines += [f"       {relation}" for relation in relations]
    if count > CROWD:
        lines.append("  Only relations between neighbours are listed here. --json gives them all.")
    return "\n".join(lines)
