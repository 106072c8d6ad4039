"""What LogicalDefender's ablations vary (its section 4.4 and appendix)."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wellposed.errors import InputError
from wellposed.io.files import listed

SWEEPS = ("vectors", "prompt", "photos", "omega", "negative", "steps")
DESIGNS = {"no scene": "a photo {rule}.", "no frame": "{scene} {rule}."}
STEP_SIXTHS = (1, 2, 3, 4, 6, 10, 14, 18)  # 500 to 9,000 when the usual run has 3,000
log = logging.getLogger("wellposed")


@dataclass(frozen=True)
class Variant:
    sweep: str
    value: str
    photos: Sequence[Path]
    changes: dict[str, Any] = field(default_factory=dict)  # to the rule's settings


def variants(sweeps: str | Sequence[str], photos: Sequence[Path], steps: int) -> list[Variant]:
    """Steps come in rising order, so that one run can serve them all."""
    sweeps = listed(sweeps)
    if unknown := [name for name in sweeps if name not in SWEEPS]:
        raise InputError(f"There is no sweep {unknown[0]!r}. The sweeps are {', '.join(SWEEPS)}.")
    lengths = dict.fromkeys(max(1, round(steps * sixths / 6)) for sixths in STEP_SIXTHS)
    changes: dict[str, dict[str, dict[str, Any]]] = {
        "vectors": {str(count): {"vectors": count} for count in (1, 2, 3, 6, 9)},
        "prompt": {**{name: {"templates": (text,)} for name, text in DESIGNS.items()}, "both": {}},
        "omega": {str(omega): {"omega": float(omega)} for omega in (1, 2, 3, 6, 9, 15)},
        "negative": {"off": {"omega": 0.0}, "on": {}},
        "steps": {str(length): {"steps": length} for length in lengths},
    }
    chosen = []
    for sweep in dict.fromkeys(sweeps):
        if sweep == "photos":
            chosen += _subsets(photos)
        else:
            chosen += [Variant(sweep, value, photos, change) for value, change in changes[sweep].items()]
    return chosen


def _subsets(photos: Sequence[Path]) -> list[Variant]:
    """Kinds x pictures of each, where a kind is a subfolder. None is held out, so the counts are true."""
    kinds: dict[Path, list[Path]] = {}
    for photo in photos:
        kinds.setdefault(photo.parent, []).append(photo)
    subsets = []
    for count, each in ((1, 6), (2, 3), (4, 1), (4, 3)):
        groups = [group[:each] for group in kinds.values() if len(group) >= each][:count]
        if len(kinds) > 1 and len(groups) == count:
            chosen = [photo for group in groups for photo in group]
            subsets.append(Variant("photos", f"{count} x {each}", chosen, {"held_out": 0, "patience": None}))
        else:
            needs = f"{count} of several subfolders to hold {each} photos"
            log.warning("Left out %d x %d: that needs %s.", count, each, needs)
    return subsets
