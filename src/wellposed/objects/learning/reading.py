"""The losses that teach finding and naming."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.fitting.modes import mixed_precision
from wellposed.nn.layers import jitter_colors
from wellposed.objects.crops import NAMER_REACH
from wellposed.objects.engine import Engine, companions
from wellposed.objects.learning.corpus import Corpus, Sightings, around


def jitter_boxes(boxes: Tensor, shift: float, scale: float) -> Tensor:
    """Move boxes by about `shift` radii, and resize them by about the fraction `scale`."""
    noise = torch.randn(boxes.shape).to(boxes.device)
    return boxes + torch.cat([noise[..., :2] * shift * boxes[..., 2:].exp(), noise[..., 2:] * scale], -1)


def _blur(crops: Tensor) -> Tensor:
    axis = torch.arange(crops.shape[-1], device=crops.device)
    smoother = F.normalize((-((axis - axis[:, None]) ** 2) / 2.0).exp(), 1, 1)
    return smoother @ crops @ smoother.T


def _between(low: float, high: float, crops: Tensor) -> Tensor:
    return torch.empty(len(crops), 1, 1, 1).uniform_(low, high).to(crops)


def jitter_focus(crops: Tensor) -> Tensor:
    """Smooth the grain out of half the crops, and blur or sharpen each, as other renderers do."""
    half = crops[::2]
    for _ in range(2):  # a guided filter: flat areas are averaged, and edges kept
        mean = _blur(half)
        variance = (_blur(half * half) - mean * mean).mean(1, keepdim=True).relu()
        half = mean.lerp(half, variance / (variance + 0.035**2))
    crops = crops.clone()
    crops[::2] = half
    return crops.lerp(_blur(crops), _between(-0.4, 0.5, crops))


def jitter_light(crops: Tensor) -> Tensor:
    """Relight whatever differs in hue from the crop's rim: darker or brighter, and with a faint sheen."""
    tint = crops / (crops.mean(1, keepdim=True) + 0.02)
    rim = torch.cat([tint[..., 0], tint[..., -1]], 2).median(2).values[..., None, None]
    # Measured against the middle, so that edge pixels change in proportion and no outline betrays it.
    apart = (tint - rim).norm(dim=1, keepdim=True)
    border = crops.shape[-1] * 3 // 8
    middle = apart[..., border:-border, border:-border].flatten(2).median(2).values[..., None, None]
    differs = (apart / middle.clamp(min=0.25)).clamp(max=1)
    # A sheen shows where a surface turns, which is where its shading changes.
    down, across = torch.gradient(_blur(crops.mean(1, keepdim=True)), dim=(2, 3))
    turning = (down.hypot(across) / 0.012).square().tanh() * _blur(differs) ** 6
    sheen = turning * _between(-0.03, 0.08, crops).relu()
    return crops * (differs * _between(-0.45, 0.17, crops)).exp() + sheen


def finder_loss(engine: Engine, corpus: Corpus, centring: bool = False) -> Callable[[], Tensor]:
    def loss() -> Tensor:
        chosen = torch.randint(len(corpus), (24,))
        left, top = torch.randint(4, (2,)).tolist()
        # Colours are changed much sooner with the channels first.
        pixels = corpus.pictures[chosen].to(engine.device).permute(0, 3, 1, 2).contiguous()
        pictures = F.pad(pixels.float().div_(255), (left, -left, top, -top), "replicate")
        pictures = jitter_colors(pictures, 0.7).contiguous(memory_format=torch.channels_last)
        with mixed_precision(engine.device):
            mass, logits = engine.finder(pictures)
        return engine.finder.loss(mass, logits, corpus.named[chosen].to(engine.device), centring)

    return loss


def namer_loss(
    engine: Engine, corpus: Corpus, seen: Sightings, other_renderers: bool
) -> Callable[[], Tensor]:
    """Each named object is labelled by its caption, where the finder can tell which sighting is meant.

    `other_renderers` adds the changes of focus and light that let it read their pictures.
    """
    index, probability, share = seen.match(corpus.named, engine.coder)
    clear = (probability > 0.4) | ((probability > 0.005) & (share > 0.8)) | (probability == probability.max())
    index = index[clear]
    labels = corpus.named[: len(clear)][clear]
    others = companions(seen.owner)

    def loss() -> Tensor:
        chosen = torch.randint(len(index), (64,))
        own = index[chosen]
        boxes = seen.boxes[own].to(engine.device)
        scenes = seen.boxes[others[own]].to(engine.device)
        shaken = jitter_boxes(seen.boxes[own], 0.06, 0.06)
        crops = engine.namer.crops(
            *around(corpus.pictures, seen.owner[own], shaken, NAMER_REACH, engine.device)
        )
        if other_renderers:
            crops = jitter_light(jitter_focus(crops))
        crops = jitter_colors(crops, 0.8)
        latents = [engine.to_latents(jitter_boxes(part, 0.05, 0.015)) for part in (boxes, scenes)]
        with mixed_precision(engine.device):
            scores = engine.namer(crops, *latents)
        # The floor under each probability bounds the harm of a wrong match.
        wanted = engine.coder.one_hot(labels[chosen].to(engine.device))
        return -(wanted * (scores.exp() + 0.003).log()).sum(1).mean()

    return loss
