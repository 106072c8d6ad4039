"""Draw plain, with the rule in words, and with the learned rule.

Example: wellposed rule compare hang.safetensors --model orchard --fruits plums limes -o rows.png
"""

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
lazy from wellposed.evaluation.rules.counting import KEYS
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
    lines = [path]
    for method, row in scores.items():
        cells = [f"{key} {row[key]:.0%}" for key in KEYS.values() if row.get(key) is not None]
        if row["clip_t"] is not None:
            cells.insert(0, f"CLIP-T {row['clip_t']:.2f}")
        if cells:
            lines.append(f"{method:6}{', '.join(cells)}")
    return "\n".join(lines)
