"""The arguments of `wellposed rule`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from wellposed.cli.options import add_diffusion, command


def add_rule(commands: Any) -> None:
    parent = command(commands, "rule", "learn a rule from photos, for Stable Diffusion")
    actions = parent.add_subparsers(dest="action", required=True, metavar="ACTION")

    summary = "learn a rule from photos; repeat the command to resume"
    sub = command(actions, "learn", summary, "seed", "device", out="NAME.safetensors")
    _add_learning(sub)
    sub.add_argument(
        "--previews", type=int, metavar="N", help="preview grids after the first (default: up to 4)"
    )

    sub = command(actions, "describe", "have a chat model draft a rule's sentence", "device")
    sub.add_argument("topic", help='such as "fruit and trees"')
    sub.add_argument(
        "--model", help="a chat model's hub id or folder (default: HuggingFaceTB/SmolLM2-1.7B-Instruct)"
    )

    summary = "draw plain, with the rule in words, and with the learned rule"
    sub = command(actions, "compare", summary, "seed", "json", "device", out="GRID.png")
    sub.add_argument("rule", type=Path)
    _add_model(sub)
    sub.add_argument("--description", help="the rule in words (default: the one it started from)")
    _add_scoring(sub)

    summary = "run the paper's sweeps; repeat the command to resume"
    sub = command(actions, "ablate", summary, "seed", "json", "device", out="a folder")
    _add_learning(sub)
    sub.add_argument(
        "--sweeps",
        nargs="+",
        metavar="NAME",
        help="of vectors, prompt, photos, omega, negative, steps (default: all)",
    )
    _add_scoring(sub).add_argument(
        "--counted",
        type=int,
        metavar="N",
        help="on the orchard, pictures a cell for the judge (default: 150)",
    )

    sub = command(actions, "info", "show a rule's settings", "json")
    sub.add_argument("rule", type=Path)


def _add_model(sub: ArgumentParser) -> None:
    sub.add_argument(
        "--model", required=True, help="orchard, or Stable Diffusion as a folder, hub id or single file"
    )
    add_diffusion(sub)


def _add_learning(sub: ArgumentParser) -> None:
    sub.add_argument("photos", type=Path, help="a folder; a dozen photos is usual")
    _add_model(sub)
    sub.add_argument("--scene", required=True, help='what all the photos show, such as "fruits on the tree"')
    sub.add_argument(
        "--description", required=True, help="the rule in a sentence, which the vectors start from"
    )
    add = sub.add_argument_group("learning").add_argument
    add("--steps", type=int, metavar="N", help="(default: 3000, or the model's own)")
    add("--rate", type=float, help="(default: 5e-4, or the model's own)")
    add("--vectors", type=int, metavar="N", help="(default: 6)")
    add("--omega", type=float, help="the negative path's weight; 0 leaves it out (default: 3)")
    add("--batch", type=int, metavar="N", help="(default: 4)")
    add("--micro-batch", type=int, metavar="N", help="samples in memory at once (default: as many as fit)")
    add("--templates", type=Path, metavar="FILE", help='one a line, such as "a photo of {scene} {rule}."')
    add("--size", type=int, metavar="PX", help="photos get the area of PX x PX (default: the model's)")
    add("--mirror", action="store_true", help="also learn from mirror images")
    add(
        "--held-out",
        type=int,
        metavar="N",
        help="photos kept for the held-out loss (default: one in six, up to 4)",
    )
    add = sub.add_argument_group("ways to need fewer samples").add_argument
    add(
        "--timesteps",
        type=float,
        nargs=2,
        metavar=("FROM", "TO"),
        help="a part of the schedule, from 0 (clean) to 1 (pure noise)",
    )
    add("--paired-noise", action="store_true", help="use each sample twice, with opposite noise")
    add("--decay", action="store_true", help="let the rate fall to zero")
    add("--patience", type=int, metavar="N", help="stop after N reviews with no better held-out loss")


def _add_scoring(sub: ArgumentParser) -> Any:
    group = sub.add_argument_group("scoring")
    group.add_argument(
        "--prompt",
        dest="prompts",
        action="append",
        metavar="TEXT",
        help="repeatable (default: a photo of the scene)",
    )
    group.add_argument(
        "--fruits", nargs="+", metavar="PLURAL", help='adds "A few PLURAL are growing on the tree"'
    )
    group.add_argument("-n", type=int, help="pictures a prompt (default: 8)")
    group.add_argument(
        "--clip", metavar="MODEL|none", help="for CLIP-T (default: openai/clip-vit-base-patch32)"
    )
    return group
