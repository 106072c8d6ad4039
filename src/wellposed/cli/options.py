"""Options that several commands share. Nothing heavy is imported here."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

DIFFUSION = ("precision", "prediction", "config")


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


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that have a value, so that Python's defaults stand for the rest."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}
