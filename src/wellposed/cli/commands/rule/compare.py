"""Draw plain, with the rule in words, and with the learned rule."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import wellposed
from wellposed.cli.options import (
    add_json,
    add_out,
    chosen_pipeline,
    given,
)
from wellposed.cli.output import complain
from wellposed.cli.rule_options import (
    add_pipeline,
    add_scoring,
    scoring_settings,
)
lazy from wellposed.io.images import require_writable, write_image


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rule", type=Path)
    add_out(parser, "GRID.png")
    add_pipeline(parser)
    parser.add_argument("--description", help="the rule in words (default: the one it started from)")
    add_json(parser)
    add_scoring(parser)


def run(options: Namespace) -> None:
    require_writable(options.out)
    rule = wellposed.Rule.load(options.rule)
    settings = given(options, "description", "seed") | scoring_settings(options)
    comparison = wellposed.compare_rule(rule, model=chosen_pipeline(options), **settings)
    write_image(options.out, comparison.grid())
    scores = comparison.to_json()
    print(json.dumps(scores) if options.json else _text(options.out, scores))
    if flagged := sum(row.flagged for row in comparison.rows):
        complain(f"the safety checker flagged {flagged} pictures, which are not scored.")


def _text(path: str, scores: dict[str, Any]) -> str:
    rows = [
        f"{name:6}CLIP-T {row['clip_t']:.2f}" for name, row in scores.items() if row["clip_t"] is not None
    ]
    return "\n".join([path, *rows])
