"""CLIP-T: 100 times the cosine between CLIP's embeddings of a picture and of its prompt."""

import logging
from collections.abc import Sequence

import torch
from PIL import Image
from transformers import AutoProcessor, CLIPModel

from wellposed.errors import InputError, first_line
from wellposed.files import PathLike

CLIP = "openai/clip-vit-base-patch32"
log = logging.getLogger("wellposed")


class Clip:
    def __init__(self, name: PathLike, device: torch.device) -> None:
        self.processor, self.device = AutoProcessor.from_pretrained(name, trust_remote_code=False), device
        self.model, report = CLIPModel.from_pretrained(name, use_safetensors=True, output_loading_info=True)
        if report["missing_keys"]:  # transformers would fill them with random numbers
            raise ValueError("it is not a whole CLIP model.")
        self.model.to(device)

    @torch.no_grad()
    def score(self, prompt: str, images: Sequence[Image.Image]) -> list[float]:
        scores = []
        for start in range(0, len(images), 32):
            batch = list(images[start : start + 32])
            inputs = self.processor(text=[prompt], images=batch, truncation=True, return_tensors="pt")
            output = self.model(**inputs.to(self.device))
            scores += (100 * torch.cosine_similarity(output.image_embeds, output.text_embeds)).tolist()
        return scores


def load_clip(name: PathLike | None, device: torch.device) -> Clip | None:
    """None for no name, and with a message when the default cannot be had."""
    try:
        return None if name is None else Clip(name, device)
    except (OSError, ValueError, RuntimeError) as error:
        if name != CLIP:
            raise InputError(f"{name} cannot be loaded as CLIP: {first_line(error)}") from None
        log.warning("No CLIP-T: %s could not be loaded (%s)", name, first_line(error))
        return None
