"""CLIP, as a measure of how well a picture fits a text."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from transformers import AutoProcessor, CLIPModel

from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.locating import CLIP, opening
from wellposed.language.description import Description
from wellposed.language.vocabulary import Vocabulary

log = logging.getLogger("wellposed")


class Clip:
    def __init__(self, name: PathLike, device: torch.device) -> None:
        self.processor, self.device = AutoProcessor.from_pretrained(name, trust_remote_code=False), device
        self.model, report = CLIPModel.from_pretrained(name, use_safetensors=True, output_loading_info=True)
        if report["missing_keys"]:  # transformers would fill them with random numbers
            raise ValueError("it is not a whole CLIP model.")
        self.model.to(device)

    def images(self, images: Sequence[Image.Image]) -> Tensor:
        """Unit vectors, as `texts` gives."""
        inputs = self.processor(images=list(images), return_tensors="pt").to(self.device)
        return F.normalize(self.model.get_image_features(**inputs).pooler_output)

    def texts(self, texts: Sequence[str]) -> Tensor:
        inputs = self.processor(text=list(texts), padding=True, truncation=True, return_tensors="pt")
        return F.normalize(self.model.get_text_features(**inputs.to(self.device)).pooler_output)

    @torch.no_grad()
    def score(self, prompt: str, images: Sequence[Image.Image]) -> list[float]:
        """CLIP-T: 100 times the cosine between each picture and the prompt."""
        (text,), starts = self.texts([prompt]), range(0, len(images), 32)
        return [s for start in starts for s in (100 * self.images(images[start:][:32]) @ text).tolist()]

    def reader(
        self, vocabulary: Vocabulary
    ) -> Callable[[Image.Image, list[Description]], list[tuple[bool, float]]]:
        """The baseline for retrieval and equivalence, whose energy is minus the cosine."""
        embed = lru_cache(50_000)(lambda description: self.texts([vocabulary.text(description)])[0])

        @torch.no_grad()
        def read(image: Image.Image, descriptions: list[Description]) -> list[tuple[bool, float]]:
            cosines = (
                torch.stack([embed(description) for description in descriptions]) @ self.images([image])[0]
            )
            return [(False, -cosine) for cosine in cosines.tolist()]

        return read


def require_clip(name: PathLike, device: torch.device) -> Clip:
    with opening("The CLIP model", name):
        return Clip(name, device)


def load_clip(name: PathLike | None, device: torch.device) -> Clip | None:
    """None for no name, and with a message when the default cannot be had."""
    try:
        return None if name is None else require_clip(name, device)
    except InputError as error:
        if name != CLIP:
            raise
        log.warning("No CLIP-T: %s", error)
        return None
