"""The pictures of a folder, each with the text that it should show."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from wellposed.errors import InputError
from wellposed.io.datasets import find_indexes, read_rows, require_known_version
from wellposed.io.files import read_json
from wellposed.io.folders import find_pictures
from wellposed.io.images import is_picture, read_notes


class Case(NamedTuple):
    path: Path
    text: str
    task: str | None = None  # GenEval's name for it, if the folder says
    is_prompt: bool = False  # whether the text was written for Stable Diffusion, with words of style in it
    problem: str = ""  # why it cannot be scored


def cases_in(folder: Path) -> Iterator[Case]:
    """An imagefolder's rows in their order; or GenEval's layout; or pictures that hold their own prompts."""
    if indexes := find_indexes(folder):
        require_known_version(folder)
        return chain.from_iterable(map(_from_rows, indexes))
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    prompts = sorted(path for path in folder.glob("*/metadata.jsonl") if (path.parent / "samples").is_dir())
    if prompts:
        return _from_geneval(prompts)
    pictures = [path for path in find_pictures(folder) if not path.name.endswith(".attention.png")]
    return map(_from_notes, pictures)


def _from_rows(index: Path) -> Iterator[Case]:
    for row in read_rows(index, strict=False):
        task = row.cells.get("tag")
        problem = row.problem and f"{row.index}, line {row.line}: {row.problem}"
        yield Case(row.path, row.caption, task if isinstance(task, str) else None, problem=problem)


def _from_geneval(prompts: list[Path]) -> Iterator[Case]:
    """Each prompt has a folder, with its one JSON record and its pictures in samples/."""
    for path in prompts:
        pictures = sorted(filter(is_picture, (path.parent / "samples").iterdir()))
        try:
            record = read_json(path)
            if not isinstance(record, dict) or not isinstance(record.get("prompt"), str):
                raise InputError(f'{path} has no "prompt".')
        except InputError as error:
            problem = str(error)
            yield from (Case(picture, "", problem=problem) for picture in pictures)
            continue
        task = record["tag"] if isinstance(record.get("tag"), str) else None
        yield from (Case(picture, record["prompt"], task) for picture in pictures)


def _from_notes(path: Path) -> Case:
    try:
        notes = read_notes(path)
    except InputError as error:
        return Case(path, "", problem=str(error))
    if "description" in notes and "seed" in notes:  # ours; only Stable Diffusion's also have a prompt
        return Case(path, notes["description"], is_prompt="prompt" in notes)
    if "parameters" in notes:  # AUTOMATIC1111's: the prompt, any negative prompt, and a line of settings
        prompt = re.split(r"(?m)^(?:Negative prompt:|Steps: \d)", notes["parameters"])[0]
        return Case(path, prompt.strip(), is_prompt=True)
    return Case(path, "", problem=f"{path} holds no prompt, and its folder has no metadata.jsonl.")
