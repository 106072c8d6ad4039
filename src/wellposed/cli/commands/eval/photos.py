"""Measure a photo model on photographs with COCO-format annotations.

Example: wellposed eval photos coco --no-baseline
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import wellposed
from wellposed.cli.options import add_detector, add_json, add_model, given
from wellposed.cli.output import report_scores


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder with images/, instances.json and captions.json")
    add_model(parser, "photos")
    parser.add_argument("-n", type=int, help="use only the first N pictures")
    parser.add_argument("--no-baseline", dest="baseline", action="store_false", help="skip the plain reader")
    add_detector(parser)
    add_json(parser)


def run(options: Namespace) -> None:
    settings = given(options, "model", "n", "baseline", "detector", "device")
    report_scores(wellposed.evaluate_photos(options.data, **settings), options.json)
