"""Default settings. A pipeline folder may carry its own in wellposed.json."""

from dataclasses import asdict, dataclass
from pathlib import Path

from wellposed.errors import InputError
from wellposed.io.files import read_versioned, write_json

FORMAT_VERSION = 1
FILE = "wellposed.json"


@dataclass(frozen=True)
class Preset:
    """As it stands, this is diffusers' sampling and LogicalDefender's training."""

    sampling_steps: int = 50
    guidance: float | None = None  # None leaves the pipeline's own
    rule_steps: int = 3000
    rule_rate: float = 5e-4


SMALL = Preset(sampling_steps=12, guidance=4.0, rule_steps=400, rule_rate=0.1)


def write_preset(folder: Path, preset: Preset) -> None:
    write_json(folder / FILE, {"format_version": FORMAT_VERSION, **asdict(preset)})


def read_preset(folder: Path) -> Preset:
    path = folder / FILE
    if not path.is_file():
        return Preset()
    saved = read_versioned(path, FORMAT_VERSION)
    del saved["format_version"]
    for key, value in saved.items():
        if key not in asdict(Preset()) or not isinstance(
            value, int if key.endswith("steps") else int | float | None
        ):
            raise InputError(f"{path}: {key} cannot be {value!r}.")
    return Preset(**saved)
