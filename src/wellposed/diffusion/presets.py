"""A model's own settings. A pipeline folder may carry them in wellposed.json."""

import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from wellposed.errors import InputError
from wellposed.io.files import read_versioned, write_json

FORMAT_VERSION = 3
FILE = "wellposed.json"


@dataclass(frozen=True)
class Preset:
    """As it stands, this is diffusers' sampling and LogicalDefender's training.

    Steering has been tuned on the orchard alone, so other models start from the orchard's values.
    """

    sampling_steps: int = 50
    guidance: float | None = None  # None leaves the pipeline's own
    rule_steps: int = 3000
    rule_rate: float = 5e-4
    world: str | None = None  # what it was trained on, if a judge can read that: "orchard"
    nouns: tuple[str, ...] = ()  # if it can draw only these, prompts that ask for other things are refused
    scenery: tuple[str, ...] = ()  # other nouns that it knows, and that are never steered
    wording: str | None = None  # what it reads when steered; None goes by its size
    travel: float = 0.45  # the most that all pushes move the latents at strength 1, as a share of their size
    steered_share: float = 1 / 3  # of the steps, from the first
    full_push: float = 0.5  # below this energy the push fades, so that what is right is left alone
    compactness: float = 1.0  # the weight of each map's variance
    presence: float = 0.03  # the weight of minus the log of each map's peak
    thing_size: float = 0.35  # the usual side of a thing's box in a layout, as a share of the picture's
    size_spread: float = 0.4  # the standard deviation of its logarithm
    columns: float = 0.0  # the cost in a layout of one thing straight above another, where things hang
    edit_noise: float = 0.85
    edit_push: float = 2.0  # an edit has an arrangement to undo, so it is steered this many times harder


SMALL = Preset(sampling_steps=12, guidance=4.0, rule_steps=400, rule_rate=0.1, thing_size=0.22, size_spread=0)


def write_preset(folder: Path, preset: Preset) -> None:
    write_json(folder / FILE, {"format_version": FORMAT_VERSION, **asdict(preset)})


def read_preset(folder: Path) -> Preset:
    path = folder / FILE
    if not path.is_file():
        return Preset()
    saved = read_versioned(path, FORMAT_VERSION)
    del saved["format_version"]
    for key, value in saved.items():
        if not _fits(key, value):
            raise InputError(f"{path}: {key} cannot be {value!r}.")
        if isinstance(value, list):
            saved[key] = tuple(value)
    return Preset(**saved)


def _fits(key: str, value: object) -> bool:
    types = {field.name: field.type for field in fields(Preset)}
    if key not in types:
        return False
    if isinstance(value, int | float) and not 0 <= value < math.inf:
        return False
    kind = types[key]
    if kind == tuple[str, ...]:
        return isinstance(value, list) and all(isinstance(word, str) for word in value)
    is_whole_for_float = isinstance(value, int) and isinstance(0.0, kind)  # type: ignore[arg-type]
    return is_whole_for_float or isinstance(value, kind)  # type: ignore[arg-type]
