"""What a Stable Diffusion model returns."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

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
    """The check of a picture that no checker has read."""
    return Check((FLAGGED,), FLAGGED.energy) if flagged else Check((), 0.0)


@dataclass(frozen=True, kw_only=True)
class Drawn(Result):
    """A `Result` from Stable Diffusion. `ok` says that it was read back as asked only if it is `checked`.

    Example:
        (drawn,) = wellposed.load("orchard").generate("a plum above a pear", attention=True)
        drawn.save_attention("attention.png")
    """

    prompt: str  # as the model read it, with the rules' tokens
    negative: str = ""  # the negative prompt
    steer: str = ""  # the relations that were stated apart from the prompt
    strength: float = 0.0  # of its steering, which a retry may raise; 0 if nothing was steered
    unchecked: str = ""  # why no checker read it, though it was steered
    unjudged: tuple[str, ...] = ()  # words such as "fluffy" that its check left out
    first: Image.Image | None = None  # the first try's picture, if this is a later one
    # Each related noun's (H, W) map, if it was asked for.
    attention: tuple[tuple[str, np.ndarray], ...] = field(default=(), compare=False)

    @property
    def flagged(self) -> bool:
        """By the model's safety checker, which makes the picture black."""
        return FLAGGED in self.check.verdicts

    @property
    def checked(self) -> bool:
        """Whether a checker read its relations back."""
        return bool(self.check.verdicts) and not self.flagged

    @property
    def notes(self) -> dict[str, str]:
        optional = {"negative": self.negative, "steer": self.steer, "unchecked": self.unchecked}
        optional["unjudged"] = ", ".join(self.unjudged)
        said = {name: text for name, text in optional.items() if text}
        return {**super().notes, "prompt": self.prompt, **said}

    def save_attention(self, path: PathLike) -> None:
        if not self.attention:
            raise InputError(
                "Attention is kept only with attention=True, for nouns that stand in a relation."
            )
        write_png(path, attention_sheet(self.image, self.attention))
