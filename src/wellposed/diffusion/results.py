"""What a Stable Diffusion model returns."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from wellposed.diffusion.steering.attention import attention_sheet
from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.images import write_png


@dataclass(frozen=True)
class Drawn:
    image: Image.Image
    description: str  # as it was asked for
    prompt: str  # as the model read it, with the rules' tokens
    seed: int
    flagged: bool = False  # by the model's safety checker, which makes the picture black
    # Each related noun's (H, W) map, if it was asked for.
    attention: tuple[tuple[str, np.ndarray], ...] = field(default=(), compare=False)

    @property
    def ok(self) -> bool:
        return not self.flagged

    @property
    def notes(self) -> dict[str, str]:
        return {"description": self.description, "prompt": self.prompt, "seed": str(self.seed)}

    def save(self, path: PathLike) -> None:
        """Write a PNG that holds the description, the prompt and the seed as text."""
        write_png(path, self.image, self.notes)

    def save_attention(self, path: PathLike) -> None:
        if not self.attention:
            raise InputError(
                "Attention is kept only with attention=True, for nouns that stand in a relation."
            )
        write_png(path, attention_sheet(self.image, self.attention))
