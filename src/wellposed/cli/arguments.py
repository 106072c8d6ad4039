"""The command's arguments. Nothing heavy is imported here."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from wellposed import __version__
from wellposed.cli import options
from wellposed.cli.rule_arguments import add_rule
from wellposed.worlds.catalog import world_names


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="wellposed",
        description="Generate, edit and read pictures whose arrangements are right.",
        epilog="Exit status: 0 done, 1 a check does not hold, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"wellposed {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    command = partial(options.command, commands)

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
    source.add_argument("--random", type=int, metavar="N", help="an imagefolder of N random descriptions")
    sub.add_argument("-n", type=int, default=1, help="pictures of each description; picture i has seed S + i")
    sub.add_argument("--gif", action="store_true", help="also write the sampling, as a GIF beside each PNG")
    add = sub.add_argument_group("synthetic data; repeat the command to resume").add_argument
    add(
        "--imagefolder",
        action="store_true",
        help="also write captions, boxes and relations to metadata.jsonl",
    )
    add(
        "--relations", type=int, metavar="K", help="in each random description (default: 1, 2 and 3 by turns)"
    )
    options.add_drawing(sub)

    sub = command("edit", "change a picture until a description holds", "model", "seed", out="OUT.png")
    sub.add_argument("image", type=Path)
    sub.add_argument("description")
    options.add_drawing(sub).add_argument(
        "--noise", type=float, help="how much of the picture is drawn again, from 0 to 1 (default: 0.85)"
    )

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
    sub.add_argument("world", choices=[*world_names(), "orchard"])
    sub.add_argument("-n", type=int, required=True, help="training pictures")
    add = sub.add_argument_group("rendered worlds").add_argument
    add("--test-size", type=int, metavar="N", help="pictures a test set (default: n / 20, up to 1000)")
    add("--varied", action="store_true", help="vary the camera, light and floor")
    add = sub.add_argument_group("orchard").add_argument
    add("--kinds", nargs="+", metavar="KIND", help="such as apple pear (default: all eight)")
    add("--attached", action="store_true", help="photos for a rule: all fruit hangs, in a subfolder a kind")

    sub = command("train", "train a model; repeat the command to resume", "seed", "effort", out="a folder")
    options.add_data(sub)
    sub.add_argument(
        "--engine",
        choices=["objects", "pixels", "diffusion"],
        default="objects",
        help="pixels is the paper's model; diffusion makes a small text-to-image pipeline (default: objects)",
    )
    sub.add_argument(
        "--also-read",
        action="append",
        metavar="DATA",
        help="other looks to read but not draw; repeatable",
    )
    add = sub.add_argument_group("pixels").add_argument
    add(
        "--preset",
        choices=["small", "paper"],
        help="32 px for a CPU, or the authors' 128 px (default: small)",
    )
    add(
        "--embedding",
        choices=["attributes", "phrases", "sentence"],
        help="of a relation (default: attributes)",
    )
    add("--text-encoder", metavar="MODEL", help="a folder or hub id, for phrases or sentence (default: CLIP)")
    add("--holistic", action="store_true", help="the baseline: one condition for a whole description")
    add("--augment", action="store_true", help="crop and tint the pictures of the replay buffer")

    sub = command("train-clip", "fine-tune CLIP, as a baseline", "seed", "effort", out="a folder")
    options.add_data(sub)
    sub.add_argument("--clip", metavar="MODEL", help="a folder or hub id (default: CLIP ViT-B/32)")

    sub = command("train-judge", "train a judge for `eval relations`", "seed", "effort", out="a folder")
    options.add_data(sub)
    add = sub.add_argument
    add("--from-truth", action="store_true", help="train a detector on the ground truth of `wellposed data`")
    add("--smallest", type=int, metavar="PX", help="also learn pictures reduced to this side")

    add_rule(commands)

    sub = command("serve", "open the playground, a web page for this machine alone", "device")
    sub.add_argument(
        "--model",
        dest="models",
        action="append",
        metavar="MODEL",
        help="a relation model (default: clevr) or Stable Diffusion (default: orchard); repeatable",
    )
    sub.add_argument("--port", type=int, help="(default: the first free one from 7860)")
    options.add_diffusion(sub)

    sub = command("eval", "score a model with a judge of its own", "seed", "json", "device")
    sub.add_argument("suite", choices=["relations", "rules", "steering"])
    sub.add_argument(
        "--model", help="a bundled name, folder or hub id (default: clevr for relations, or orchard)"
    )
    sub.add_argument(
        "-n", type=int, help="requests a row (default: 1000), or pictures a row for rules and steering (500)"
    )
    add = sub.add_argument_group("relations").add_argument
    add("--data", type=Path, metavar="FILE", help="a test npz or a folder of them (default: render them)")
    add(
        "--world",
        choices=world_names(),
        help="whose test sets to render (default: the one with the model's words)",
    )
    add(
        "--judge",
        type=Path,
        metavar="DIR",
        help="a folder from train-judge (default: the world's bundled one)",
    )
    add("--holistic", metavar="MODEL", help="a pixel model to score as the holistic baseline")
    add(
        "--clip",
        action="append",
        metavar="MODEL",
        help="a CLIP folder or hub id to score as a baseline; repeatable",
    )
    add("--no-frechet", action="store_true", help="skip the Fréchet distance, which downloads DINOv2")
    add = options.add_sampling(sub).add_argument
    add("--steering", type=float, nargs="+", metavar="STRENGTH", help="one or more to compare (default: 1)")
    add("--detector", metavar="MODEL", help="OWL-ViT or OWLv2 (default: google/owlvit-base-patch32)")
    return parser
