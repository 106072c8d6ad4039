"""Options that the `rule` commands share."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from wellposed.cli.options import add_device, add_diffusion, add_seed, chosen_pipeline, given
lazy from wellposed.diffusion.rules.settings import RuleSettings
lazy from wellposed.diffusion.rules.templates import read_templates


def add_pipeline(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", required=True, help="orchard, or Stable Diffusion as a folder, hub id or single file"
    )
    add_seed(parser)
    add_device(parser)
    add_diffusion(parser)


def add_learning(parser: ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, help="a folder; a dozen photos is usual")
    parser.add_argument(
        "--scene", required=True, help='what all the photos show, such as "fruits on the tree"'
    )
    parser.add_argument(
        "--description", required=True, help="the rule in a sentence, which the vectors start from"
    )
    add_pipeline(parser)
    add = parser.add_argument_group("learning").add_argument
    add("--steps", type=int, metavar="N", help="learning steps (default: 3000, or the model's own)")
    add("--rate", type=float, help="the learning rate (default: 5e-4, or the model's own)")
    add("--momentum", type=float, help="Adam's first beta; other trainers use 0.9 (default: 0)")
    add("--vectors", type=int, metavar="N", help="token vectors in the rule (default: 6)")
    add("--omega", type=float, help="the negative path's weight; 0 leaves it out (default: 3)")
    add("--batch", type=int, metavar="N", help="samples in a step (default: 4)")
    add("--micro-batch", type=int, metavar="N", help="samples in memory at once (default: as many as fit)")
    add("--templates", type=Path, metavar="FILE", help='one a line, such as "a photo of {scene} {rule}."')
    add("--size", type=int, metavar="PX", help="photos get the area of PX x PX (default: the model's)")
    add("--mirror", action="store_true", help="also learn from mirror images")
    add(
        "--held-out",
        type=int,
        metavar="N",
        help="photos kept to test whether the rule took (default: one in six, up to 4)",
    )
    add = parser.add_argument_group("how samples are drawn, and when to stop").add_argument
    add("--uniform", action="store_true", help="draw timesteps as the paper does, not where the gradient is")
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


def add_scoring(parser: ArgumentParser) -> Any:
    group = parser.add_argument_group("scoring")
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


def learning_settings(options: Namespace) -> dict[str, Any]:
    settings = given(options, *(field.name for field in fields(RuleSettings)))
    if options.templates is not None:
        settings["templates"] = read_templates(options.templates)
    RuleSettings(**settings)  # refuses bad ones before a large model is loaded
    return {**settings, "micro_batch": options.micro_batch, "model": chosen_pipeline(options)}


def scoring_settings(options: Namespace) -> dict[str, Any]:
    settings = given(options, "prompts", "fruits", "n", "clip")
    if options.clip == "none":
        settings["clip"] = None
    return settings
