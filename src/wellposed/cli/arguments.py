"""The command's arguments. Nothing heavy is imported here."""

from argparse import ArgumentParser
from pathlib import Path

from wellposed import __version__


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="wellposed",
        description="Generate, edit and read pictures whose arrangements are right.",
        epilog="Exit status: 0 done, 1 a check does not hold, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"wellposed {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str, out: str | None = None) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if out:
            sub.add_argument("-o", "--out", required=True, help=out)
        if "model" in shared:
            sub.add_argument(
                "--model", default="clevr", help="a bundled name, folder or hub id (default: clevr)"
            )
        if "seed" in shared:
            sub.add_argument("--seed", type=int, default=0, metavar="S", help="(default: 0)")
        if "json" in shared:
            sub.add_argument("--json", action="store_true", help="print JSON")
        if "effort" in shared:
            sub.add_argument(
                "--effort", type=float, default=1.0, help="scales the number of steps (default: 1)"
            )
        if {"model", "effort"} & {*shared}:
            sub.add_argument("--device", help="cpu, cuda or mps (default: the best present)")
        return sub

    sub = command(
        "generate",
        "draw pictures of a description",
        "model",
        "seed",
        out="OUT.png, or a folder for 00000.png ...",
    )
    source = sub.add_mutually_exclusive_group(required=True)
    source.add_argument("description", nargs="?", help='such as "a red cube left of a blue sphere"')
    source.add_argument("--from", dest="source", type=Path, metavar="FILE", help="one description a line")
    sub.add_argument("-n", type=int, default=1, help="pictures of each description; picture i has seed S + i")
    sub.add_argument("--gif", action="store_true", help="also write the sampling, as a GIF beside each PNG")

    sub = command("edit", "change a picture until a description holds", "model", "seed", out="OUT.png")
    sub.add_argument("image", type=Path)
    sub.add_argument("description")

    sub = command("describe", "list the objects in pictures and the relations that hold", "model", "json")
    sub.add_argument("images", nargs="+", metavar="image")

    sub = command("check", "give a verdict and an energy for each relation", "model", "json")
    sub.add_argument("image", type=Path)
    sub.add_argument("description")

    sub = command("rank", "sort descriptions by how well they match a picture", "model", "json")
    sub.add_argument("image", type=Path)
    sub.add_argument(
        "--from", dest="source", type=Path, required=True, metavar="FILE", help="one description a line"
    )

    sub = command("data", "render a labelled data set; repeat the command to resume", "seed", out="a folder")
    sub.add_argument("world", choices=["clevr"])
    sub.add_argument("-n", type=int, required=True, help="training pictures")
    sub.add_argument(
        "--test-size", type=int, metavar="N", help="pictures a test set (default: n / 20, up to 1000)"
    )
    sub.add_argument("--varied", action="store_true", help="vary the camera, light and floor")

    sub = command("train", "train a model; repeat the command to resume", "seed", "effort", out="a folder")
    sub.add_argument("data", type=Path, help="an npz with ims and labels, or a folder of captioned pictures")
    sub.add_argument("--engine", choices=["objects"], default="objects")
    sub.add_argument("--vocabulary", default="clevr", metavar="clevr|FILE", help="(default: clevr)")
    sub.add_argument(
        "--also-read",
        action="append",
        default=[],
        metavar="DATA",
        help="other looks to read but not draw; repeatable",
    )

    sub = command("train-judge", "train the CLEVR judge", "seed", "effort", out="a folder")
    sub.add_argument("data", type=Path, help="a folder written by `wellposed data clevr`")

    sub = command("eval", "score a model with a separately trained judge", "model", "seed", "json")
    sub.add_argument("suite", choices=["relations"])
    sub.add_argument(
        "--data", type=Path, metavar="FILE", help="a test npz or a folder of them (default: render them)"
    )
    sub.add_argument("--judge", type=Path, metavar="DIR", help="(default: the bundled one)")
    sub.add_argument("-n", type=int, default=1000, help="requests a row (default: 1000)")
    sub.add_argument(
        "--no-frechet", action="store_true", help="skip the Fréchet distance, which downloads DINOv2"
    )
    return parser
