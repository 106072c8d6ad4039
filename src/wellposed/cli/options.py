"""Options that several commands share. Nothing heavy is imported here."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from wellposed.errors import InputError

DIFFUSION = ("precision", "prediction", "config")
SAMPLING = ("rules", "steps", "guidance", "wording", "steering")


def command(commands: Any, name: str, summary: str, *shared: str, out: str | None = None) -> ArgumentParser:
    sub: ArgumentParser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    if out:
        sub.add_argument("-o", "--out", required=True, help=out)
    if "model" in shared:
        sub.add_argument("--model", default="clevr", help="a bundled name, folder or hub id (default: clevr)")
    if "seed" in shared:
        sub.add_argument("--seed", type=int, default=0, metavar="S", help="(default: 0)")
    if "json" in shared:
        sub.add_argument("--json", action="store_true", help="print JSON")
    if "effort" in shared:
        sub.add_argument("--effort", type=float, default=1.0, help="scales the number of steps (default: 1)")
    if {"model", "effort", "device"} & {*shared}:
        sub.add_argument("--device", help="cpu, cuda or mps (default: the best present)")
    return sub


def add_data(sub: ArgumentParser) -> None:
    sub.add_argument("data", type=Path, help="an npz with ims and labels, or a folder of captioned pictures")
    sub.add_argument(
        "--vocabulary",
        metavar="clevr|rooms|blocks|FILE",
        help="(default: the data's vocabulary.json, or else clevr)",
    )


def add_diffusion(sub: ArgumentParser) -> Any:
    group = sub.add_argument_group("Stable Diffusion")
    group.add_argument(
        "--precision", choices=["float32", "bfloat16", "float16"], help="(default: the device's fastest)"
    )
    group.add_argument("--prediction", choices=["epsilon", "v_prediction"], help="(default: the model's own)")
    group.add_argument(
        "--config", metavar="MODEL", help="a folder or hub id that describes a single-file checkpoint"
    )
    return group


def add_sampling(sub: ArgumentParser) -> Any:
    group = add_diffusion(sub)
    add = group.add_argument
    add("--rule", dest="rules", action="append", metavar="FILE", help="a rule or other embedding; repeatable")
    add("--steps", type=int, metavar="N", help="sampling steps (default: 50, or the model's own)")
    add("--guidance", type=float, help="(default: the model's own)")
    add(
        "--wording",
        choices=["typed", "listed"],
        help="a steered model reads the text, or a list of its nouns (default: listed for small models)",
    )
    return group


def add_drawing(sub: ArgumentParser) -> Any:
    group = add_sampling(sub)
    add = group.add_argument
    add("--steering", type=float, metavar="STRENGTH", help="of relations; 0 turns it off (default: 1)")
    add("--attention", action="store_true", help="also write each noun's attention, as NAME.attention.png")
    return group


def refuse(options: Namespace, what: str, *names: str) -> None:
    for name in names:
        if (value := getattr(options, name, None)) is not None and value is not False:
            flag = "rule" if name == "rules" else name.replace("_", "-")
            raise InputError(f"--{flag} is not for {what}.")


def require_alone(what: str) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError(f"{what} runs as one process. Start it without a launcher.")


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that have a value, so that Python's defaults stand for the rest."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}
