"""Show how a description or an edit is read.

Example: wellposed parse "oil painting, a plum next to a pear, 4k" --model orchard
"""

import json
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import cast

from wellposed.cli.options import (
    add_json,
    add_steer,
    chosen_model,
    refuse,
)
from wellposed.errors import InputError
lazy from wellposed.core.model import Model
lazy from wellposed.core.relation_model import RelationModel
lazy from wellposed.diffusion.model import DiffusionModel
lazy from wellposed.language import records
lazy from wellposed.language.description import Description
lazy from wellposed.language.edits import Edit


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("description")
    parser.add_argument("--model", default="clevr", help="whose words to read it in (default: clevr)")
    parser.add_argument(
        "--edit", action="store_true", help="read it as `edit` does, even if it is a description"
    )
    add_json(parser)
    add_steer(parser)


def run(options: Namespace) -> None:
    model = chosen_model(options)
    if model.kind == "diffusion":
        prompt = (options.description, options.steer)
        pipeline = cast("DiffusionModel", model)
        record = records.to_json(pipeline.understand(*prompt), model.vocabulary)
        record["reading"] = pipeline.reading(*prompt)
    else:
        refuse(options, f"{options.model}. Give a Stable Diffusion --model", "steer")
        record = records.to_json(_meaning(model, options.description, options.edit), model.vocabulary)
    print(json.dumps(record) if options.json else record["reading"])


def _meaning(model: Model, text: str, is_edit: bool) -> Description | Edit:
    """A text that is no description may still be an instruction to edit."""
    if not isinstance(model, RelationModel):
        return model.parse(text)
    if is_edit:
        return model.parse_edit(text)
    try:
        return model.parse(text)
    except InputError:
        with suppress(InputError):
            edit = model.parse_edit(text)
            if edit.changes:
                return edit
        raise
