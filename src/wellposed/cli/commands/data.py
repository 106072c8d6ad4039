"""Render a labelled data set. Repeat the command to resume.

Example: wellposed data clevr -n 12000 -o data
Example: wellposed data clevr -n 400 --size 512 --samples 9 --test-size 0 -o data-512
"""

from argparse import ArgumentParser, Namespace

import wellposed
from wellposed.cli.options import add_out, add_seed, given, refuse, require_alone
from wellposed.worlds.catalog import world_names


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("world", choices=[*world_names(), "orchard"])
    parser.add_argument("-n", type=int, required=True, help="training pictures")
    add_out(parser, "a folder")
    add_seed(parser)
    add = parser.add_argument_group("rendered worlds").add_argument
    add("--test-size", type=int, metavar="N", help="pictures a test set (default: n / 20, up to 1000)")
    add("--size", type=int, metavar="PX", help="a picture's side (default: 128)")
    add("--samples", type=int, metavar="N", help="rays for each pixel; more give less grain (default: 16)")
    add("--varied", action="store_true", help="vary the camera, light and floor")
    add = parser.add_argument_group("orchard").add_argument
    add("--kinds", nargs="+", metavar="KIND", help="such as apple pear (default: all eight)")
    add("--attached", action="store_true", help="photos for a rule: all fruit hangs, in a subfolder a kind")
    add("--shadows", action="store_true", help="the same, with all shadows falling away from the sun")
    add("--sunless", action="store_true", help="the world of the model orchard-1, which has no shadows")
    add("--workers", type=int, metavar="N", help="processes that paint (default: 1)")


def run(options: Namespace) -> None:
    require_alone("`data`")
    if options.world == "orchard":
        refuse(options, "the orchard", "test_size", "varied", "size", "samples")
        settings = given(options, "seed", "kinds", "attached", "shadows", "sunless", "workers")
        print(wellposed.make_orchard(options.out, options.n, **settings))
    else:
        refuse(options, options.world, "kinds", "attached", "shadows", "sunless", "workers")
        settings = given(options, "test_size", "seed", "varied", "size", "samples")
        print(wellposed.make_data(options.world, options.out, options.n, **settings))
