"""Draw pictures of a description, or a data set of them. Repeat the command to resume.

Example: wellposed generate "a red cube left of a blue sphere" --size 512 -o cube.png
Example: wellposed generate --random 100 --twins --distractors 2 --masks -o pairs
"""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

lazy from tqdm import tqdm

import wellposed
from wellposed.cli.lines import descriptions_in
from wellposed.cli.options import (
    DRAWING,
    add_drawing,
    add_model,
    add_out,
    add_seed,
    chosen_model,
    drawing_settings,
    given,
    refuse,
)
from wellposed.cli.output import complain, printable, remark, report
from wellposed.errors import InputError
lazy from wellposed.core.model import Model
lazy from wellposed.jobs.drawing import PictureJob, names_one_picture
lazy from wellposed.models import load_relations

DATA_SET = ("masks", "twins", "distractors", "splits", "hold_out")


def add_arguments(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("description", nargs="?", help='such as "a red cube left of a blue sphere"')
    source.add_argument("--from", dest="source", type=Path, metavar="FILE", help="one description a line")
    source.add_argument("--random", type=int, metavar="N", help="an imagefolder of N random descriptions")
    add_out(parser, "OUT.png, or a folder for 00000.png and so on")
    parser.add_argument(
        "-n", type=int, default=1, help="pictures of each description; picture i has seed S + i"
    )
    parser.add_argument("--size", type=int, metavar="PX", help="the longer side (default: the model's own)")
    add_seed(parser)
    add_model(parser)
    parser.add_argument(
        "--gif", action="store_true", help="also write the sampling, as a GIF beside each picture"
    )
    add = parser.add_argument_group("data sets", "Each of these makes OUT an imagefolder.").add_argument
    add("--imagefolder", action="store_true", help="write captions, boxes and relations, also as COCO JSON")
    add("--masks", action="store_true", help="write each object's visible mask, and how much is hidden")
    add("--twins", action="store_true", help="give each picture a twin that differs in one relation")
    add("--distractors", type=int, metavar="N", help="add N objects that the caption could not mean")
    add(
        "--splits",
        nargs="?",
        const=True,
        metavar="SHARES",
        help="divide it into train, validation and test (default: 80/10/10)",
    )
    add(
        "--hold-out",
        action="append",
        metavar="WHAT",
        help='keep "red cube" or "3 relations" for the test split alone; repeatable',
    )
    add(
        "--relations", type=int, metavar="K", help="in each random description (default: 1, 2 and 3 by turns)"
    )
    add = add_drawing(parser).add_argument
    add("--width", type=int, metavar="PX", help="(default: the model's own)")
    add("--height", type=int, metavar="PX", help="(default: the model's own)")


def run(options: Namespace) -> int:
    with descriptions_in(options.source) if options.source else nullcontext([options.description]) as texts:
        asked = given(options, "random", "imagefolder", *DATA_SET)
        if any(value is not False for value in asked.values()):
            return _write_imagefolder(options, texts)
        return _write_pictures(options, texts)


def _write_pictures(options: Namespace, texts: list[str]) -> bool:
    refuse(options, "given descriptions", "relations")
    model = chosen_model(options)
    settings = drawing_settings(options, model) | _size_settings(options, model)
    job = PictureJob(model, texts, options.n, options.out, options.seed, settings)
    failed = False
    with job.started([*filter(None, [options.source]), *(options.rules or ())], options.overwrite) as written:
        # Other models refuse what they do not understand, so a long list needs no readings.
        if (len(texts) == 1 or model.kind == "diffusion") and options.steering != 0:
            for text in dict.fromkeys(texts):
                remark(printable(f"Read as: {model.reading(text, **given(options, 'steer'))}"))
        for path, trouble in tqdm(written, total=len(job.own), unit="picture", delay=2):
            print(path)
            if trouble:
                complain(f"{path} {trouble}")
                failed = True
    return failed


def _size_settings(options: Namespace, model: Model) -> dict[str, int]:
    if options.size is None:
        return {}
    if model.kind != "diffusion":
        return {"size": options.size}
    refuse(options, "use with --size, which makes a square picture", "width", "height")
    return {"width": options.size, "height": options.size}


def _write_imagefolder(options: Namespace, texts: list[str]) -> bool:
    refuse(options, "an imagefolder", "gif", "precision", "prediction", "config", *DRAWING)
    is_random = options.random is not None
    if is_random and options.n != 1:
        raise InputError("-n is not for --random, which draws one picture of each description.")
    if names_one_picture(options.out):
        raise InputError(f"A data set needs a folder, but {options.out} names one picture.")
    model = load_relations(options.model, options.device)
    left_out = wellposed.synthesize(
        options.out,
        options.random if is_random else options.n,
        model=model,
        descriptions=None if is_random else texts,
        **given(options, "relations", "seed", "size", "overwrite", *DATA_SET),
    )
    if options.description is not None:
        remark(f"Read as: {model.reading(options.description)}")
    report(options.out)
    if left_out:
        complain(f"{left_out} pictures failed their checks, and were left out.")
    return left_out > 0
