"""CLIP, as a measure of how well a picture fits a text."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import batched

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from transformers import AutoProcessor, CLIPModel

from wellposed.core.model import working
from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.locating import CLIP, opening
from wellposed.io.pretrained import load_whole
from wellposed.language.description import Description
from wellposed.language.vocabulary import Vocabulary

# The default's main branch holds pickles only. Unless it is told this commit, which adds safetensors,
# transformers looks for it among the hub's pull requests at every load, and so fails offline.
CLIP_REVISION = "c237dc49a33fc61debc9276459120b7eac67e7ef"
BATCH = 32
log = logging.getLogger("wellposed")


class Clip:
    def __init__(self, name: PathLike, device: torch.device) -> None:
        self.device = device
        self.processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        self.model = load_whole(CLIPModel, name, revision=CLIP_REVISION if name == CLIP else "main")
        self.model.to(device)

    def images(self, images: Sequence[Image.Image]) -> Tensor:
        """Unit vectors, as `texts` gives."""
        inputs = self.processor(images=list(images), return_tensors="pt").to(self.device)
        return F.normalize(self.model.get_image_features(**inputs).pooler_output)

    def texts(self, texts: Sequence[str]) -> Tensor:
        inputs = self.processor(text=list(texts), padding=True, truncation=True, return_tensors="pt")
        return F.normalize(self.model.get_text_features(**inputs.to(self.device)).pooler_output)

    def score(self, prompt: str, images: Sequence[Image.Image]) -> list[float]:
        """CLIP-T: 100 times the cosine between each picture and the prompt."""
        with working(self.device):
            (text,) = self.texts([prompt])
            return torch.cat([100 * self.images(batch) @ text for batch in batched(images, BATCH)]).tolist()

    def reader(
        self, vocabulary: Vocabulary
    ) -> Callable[[Image.Image, list[Description]], list[tuple[bool, float]]]:
        """The baseline for retrieval and equivalence, whose energy is minus the cosine."""
        embed = lru_cache(50_000)(lambda description: self.texts([vocabulary.text(description)])[0])

        def read(image: Image.Image, descriptions: list[Description]) -> list[tuple[bool, float]]:
            with working(self.device):
                texts = torch.stack([embed(description) for description in descriptions])
                cosines = texts @ self.images([image])[0]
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
        if name != CLIP or not isinstance(error.__context__, OSError):
            raise
        log.warning("No CLIP-T: %s", error)
        return None
