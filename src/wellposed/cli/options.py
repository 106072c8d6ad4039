"""Options that several commands share."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from wellposed.cli.starting import quick_imports, suits
from wellposed.errors import InputError
lazy from wellposed.core.model import Model
lazy from wellposed.diffusion.model import DiffusionModel
lazy from wellposed.language.parser import require_short
lazy from wellposed.models import load, load_pipeline

LOADING = ("device", "detector", "precision", "prediction", "config")
SAMPLING = ("rules", "steps", "guidance", "wording", "steering", "retries")
DRAWING = (*SAMPLING, "steer", "check", "attention", "noise", "negative", "width", "height")


def add_model(parser: ArgumentParser, default: str = "clevr") -> None:
    parser.add_argument(
        "--model", default=default, help=f"a bundled name, folder or hub id (default: {default})"
    )
    add_device(parser)


def add_detector(parser: Any) -> None:
    parser.add_argument(
        "--detector", metavar="MODEL", help="OWL-ViT or OWLv2 (default: google/owlvit-base-patch32)"
    )


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda or mps (default: the best present)")


def add_out(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("-o", "--out", required=True, help=what)


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="of the random numbers (default: 0)")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_show(parser: ArgumentParser) -> None:
    parser.add_argument("--show", type=Path, metavar="OUT.png", help="also draw what was found on a copy")


def add_cache(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-cache", dest="cache", action="store_false", help="read and keep nothing in the cache"
    )


def add_training(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, help="an npz with ims and labels, or a folder of captioned pictures"
    )
    add_out(parser, "a folder")
    parser.add_argument(
        "--vocabulary",
        metavar="clevr|rooms|blocks|FILE",
        help="the captions' words (default: the data's vocabulary.json, or a draft from the captions)",
    )
    parser.add_argument("--effort", type=float, default=1.0, help="scales the number of steps (default: 1)")
    add_seed(parser)
    add_device(parser)


def add_diffusion(parser: ArgumentParser) -> Any:
    """Returns the group, for a command to add its own."""
    group = parser.add_argument_group("Stable Diffusion")
    add = group.add_argument
    add(
        "--precision",
        choices=["float32", "bfloat16", "float16"],
        help="of the weights (default: the device's fastest)",
    )
    add(
        "--prediction",
        choices=["epsilon", "v_prediction"],
        help="the UNet's target (default: the model's own)",
    )
    add("--config", metavar="MODEL", help="a folder or hub id that describes a single-file checkpoint")
    return group


def add_sampling(parser: ArgumentParser) -> Any:
    group = add_diffusion(parser)
    add = group.add_argument
    add("--rule", dest="rules", action="append", metavar="FILE", help="a rule or other embedding; repeatable")
    add("--steps", type=int, metavar="N", help="sampling steps (default: 50, or the model's own)")
    add("--guidance", type=float, help="the guidance scale (default: the model's own)")
    add(
        "--wording",
        choices=["typed", "listed"],
        help="a steered model reads the text, or a list of its nouns (default: the model's own)",
    )
    return group


def add_steer(parser: Any) -> None:
    parser.add_argument(
        "--steer", metavar="TEXT", help="the relations to steer (default: those in the prompt)"
    )


def add_retries(parser: Any) -> None:
    parser.add_argument(
        "--retries", type=int, metavar="N", help="for a steered picture that fails its check (default: 3)"
    )


def add_drawing(parser: ArgumentParser) -> Any:
    parser.add_argument("--overwrite", action="store_true", help="replace earlier files of the same names")
    group = add_sampling(parser)
    add = group.add_argument
    add("--negative", metavar="TEXT", help="what the picture should not show")
    add_steer(group)
    add("--steering", type=float, metavar="STRENGTH", help="of relations; 0 turns it off (default: 1)")
    add_retries(group)
    add(
        "--no-check",
        dest="check",
        action="store_const",
        const=False,
        help="do not read steered pictures back",
    )
    add("--attention", action="store_true", help="also write each noun's attention, as NAME.attention.png")
    return group


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that have a value, so that Python's defaults stand for the rest."""
    values = {name: getattr(options, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def refuse(options: Namespace, what: str, *names: str) -> None:
    for name, value in given(options, *names).items():
        if value is not False or name == "check":
            flag = {"rules": "rule", "check": "no-check"}.get(name, name.replace("_", "-"))
            raise InputError(f"--{flag} is not for {what}.")


def require_alone(what: str) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError(f"{what} runs as one process. Start it without a launcher.")


def chosen_model(options: Namespace) -> Model:
    require_short(getattr(options, "description", None) or "")  # before a model takes seconds to load
    with quick_imports() if suits(options.model) else nullcontext():
        return load(options.model, **given(options, *LOADING))


def chosen_pipeline(options: Namespace) -> DiffusionModel:
    return load_pipeline(options.model, **given(options, "device", "precision", "prediction", "config"))


def drawing_settings(options: Namespace, model: Model) -> dict[str, Any]:
    """The options of `generate` or `edit` that are for this kind of model. Any others are refused."""
    if model.kind == "diffusion":
        refuse(options, "Stable Diffusion", "gif")
        return given(options, *DRAWING)
    refuse(options, f"{options.model}. Give a Stable Diffusion --model", *DRAWING)
    return {"record": True} if getattr(options, "gif", False) else {}
