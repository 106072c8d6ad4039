"""One function for each action of `wellposed rule`. They return the exit status."""

import json
import sys
from argparse import Namespace
from dataclasses import fields
from typing import Any

import wellposed
from wellposed.cli import reports
from wellposed.cli.options import DIFFUSION, given, require_alone
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.diffusion.rules.templates import read_templates
from wellposed.io.images import require_png, write_png


def _model(options: Namespace) -> wellposed.DiffusionModel:
    from wellposed.diffusion.loading import load_diffusion

    return load_diffusion(options.model, **given(options, "device", *DIFFUSION))


def _learning(options: Namespace) -> dict[str, Any]:
    settings = given(options, *(field.name for field in fields(RuleSettings)))
    if options.templates is not None:
        settings["templates"] = read_templates(options.templates)
    RuleSettings(**settings)  # refuses bad ones before a large model is loaded
    return {**settings, "micro_batch": options.micro_batch, "model": _model(options)}


def _scoring(options: Namespace) -> dict[str, Any]:
    return given(options, "prompts", "fruits", "n", "clip") | (
        {"clip": None} if options.clip == "none" else {}
    )


def learn(options: Namespace) -> int:
    settings = _learning(options)
    wellposed.learn_rule(options.photos, options.out, previews=options.previews, **settings)
    print(options.out)
    return 0


def describe(options: Namespace) -> int:
    print(wellposed.describe_rule(options.topic, **given(options, "model", "device")))
    return 0


def compare(options: Namespace) -> int:
    require_png(options.out)
    rule, settings = (
        wellposed.Rule.load(options.rule),
        given(options, "description", "seed") | _scoring(options),
    )
    comparison = wellposed.compare_rule(rule, model=_model(options), **settings)
    write_png(options.out, comparison.grid())
    scores = comparison.to_json()
    print(json.dumps(scores) if options.json else reports.comparison(options.out, scores))
    if flagged := sum(row.flagged for row in comparison.rows):
        print(
            f"wellposed: the safety checker flagged {flagged} pictures, which are not scored.",
            file=sys.stderr,
        )
    return 0


def ablate(options: Namespace) -> int:
    from wellposed.evaluation.rules.ablating import markdown

    require_alone("`rule ablate`")
    settings = given(options, "sweeps", "counted") | _scoring(options) | _learning(options)
    table = wellposed.ablate_rule(options.photos, options.out, **settings)
    print(json.dumps(table) if options.json else markdown(table))
    return 0


def info(options: Namespace) -> int:
    facts = wellposed.Rule.load(options.rule).info()
    print(json.dumps(facts) if options.json else reports.facts(facts))
    return 0
