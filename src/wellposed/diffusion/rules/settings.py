"""Everything that decides what a rule learns."""

import json
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from wellposed.diffusion.presets import Preset
from wellposed.diffusion.rules.templates import TEMPLATES, split
from wellposed.errors import InputError
from wellposed.io.files import listed

RANGES = {
    "vectors": (1, 75),
    "omega": (0, 1000),
    "rate": (0, 1e6),
    "momentum": (0, 0.999),
    "batch": (1, 1024),
    "steps": (1, 1_000_000),
    "seed": (0, 2**63 - 1),
    "size": (8, 2048),
    "held_out": (0, 1000),
    "patience": (1, 1000),
}


@dataclass(frozen=True)
class RuleSettings:
    """The defaults are the paper's, except for `uniform` and `momentum`, which save samples.

    `rate` and `steps` come from the model: 5e-4 and 3,000 for real ones.

    Example:
        settings = wellposed.RuleSettings("fruits on the tree", "The fruit hangs by its stalk.", omega=0)
    """

    scene: str  # what all the photos show, such as "fruits on the tree"
    description: str  # the rule in words, which the vectors start from
    vectors: int = 6
    omega: float = 3.0  # the weight of the negative path; 0 leaves it out
    rate: float | None = None
    # Adam's first beta. The usual 0.9 overweights the first few batches, and delays all the later ones.
    momentum: float = 0.0
    batch: int = 4
    steps: int | None = None
    seed: int = 0
    templates: tuple[str, ...] = TEMPLATES
    size: int | None = None  # photos get the area of size x size; by default the model's own
    mirror: bool = False
    held_out: int | None = None  # photos kept to test the rule on; by default one in six, up to four
    uniform: bool = False  # draw timesteps uniformly, as the paper does. The expected gradient is the same.
    # Ways to need fewer samples, none of them the paper's.
    timesteps: tuple[float, float] = (0.0, 1.0)  # the part of the schedule used, from clean to pure noise
    paired_noise: bool = False  # each sample comes twice, with opposite noise
    decay: bool = False  # the rate falls to zero
    # Stop after so many reviews without a better held-out loss, and keep the best.
    patience: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "templates", tuple(listed(self.templates)))
        for name, (least, most) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and least <= value <= most):
                raise InputError(
                    f"{name.replace('_', ' ').capitalize()} must be from {least} to {most:,}, not {value}."
                )
        if not 0 <= self.timesteps[0] < self.timesteps[1] <= 1:
            raise InputError(f"Timesteps are two rising numbers from 0 to 1, not {self.timesteps}.")
        for name in ("scene", "description"):
            if not getattr(self, name).strip():
                raise InputError(f"The {name} is empty.")
        split(self.templates, self.scene)

    @property
    def extendable(self) -> bool:
        """Whether a run that goes on for more steps equals one that was longer from the start."""
        return not (self.decay or self.patience)

    def to_json(self) -> dict[str, Any]:
        """As they read back from a file."""
        return json.loads(json.dumps(asdict(self)))

    def filled(self, preset: Preset, side: int, photos: int) -> RuleSettings:
        """With the defaults that depend on the model and the photos."""
        defaults = {
            "rate": preset.rule_rate,
            "steps": preset.rule_steps,
            "size": side,
            "held_out": min(4, photos // 6),
        }
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        settings = replace(self, **unset)  # type: ignore[arg-type]
        if (settings.held_out or 0) >= photos:
            raise InputError(f"Holding out {settings.held_out} of {photos} photos leaves none to learn from.")
        if settings.patience and not settings.held_out:
            raise InputError("Patience needs a held-out photo. Give --held-out 1 or more.")
        return settings
