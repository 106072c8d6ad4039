"""What a Stable Diffusion model returns."""

from dataclasses import dataclass, field

import numpy as np

from wellposed.core.results import Check, Result, Verdict
from wellposed.core.scene import WORST
from wellposed.diffusion.steering.attention import attention_sheet
from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.images import write_png

FLAGGED = Verdict(
    "passed by the safety checker",
    holds=False,
    energy=WORST,
    reason="the model's safety checker flagged it, so it is black",
)


def safety_check(flagged: bool) -> Check:
    """The only check that is made of a picture. Its relations are steered, but not read back."""
    return Check((FLAGGED,), FLAGGED.energy) if flagged else Check((), 0.0)


@dataclass(frozen=True, kw_only=True)
class Drawn(Result):
    prompt: str  # as the model read it, with the rules' tokens
    negative: str = ""  # the negative prompt
    # Each related noun's (H, W) map, if it was asked for.
    attention: tuple[tuple[str, np.ndarray], ...] = field(default=(), compare=False)

    @property
    def flagged(self) -> bool:
        """By the model's safety checker, which makes the picture black."""
        return FLAGGED in self.check.verdicts

    @property
    def notes(self) -> dict[str, str]:
        notes = {**super().notes, "prompt": self.prompt}
        return {**notes, "negative": self.negative} if self.negative else notes

    def save_attention(self, path: PathLike) -> None:
        if not self.attention:
            raise InputError(
                "Attention is kept only with attention=True, for nouns that stand in a relation."
            )
        write_png(path, attention_sheet(self.image, self.attention))
