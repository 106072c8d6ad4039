"""The loss that teaches locating and painting: redraw each picture from its objects."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.fitting.modes import mixed_precision
from wellposed.nn.layers import jitter_colors
from wellposed.nn.resampling import pixel_centres
from wellposed.objects import painter
from wellposed.objects.crops import LOCATOR_REACH
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.learning.corpus import Corpus, Sightings, around
from wellposed.objects.learning.cutting import CLEAR, differences, tint
from wellposed.objects.learning.reading import jitter_boxes
from wellposed.objects.learning.tracing import box_error

LINES = 60  # rows and columns compared in each picture


def typical_radius(corpus: Corpus, background: Tensor, seen: Sightings) -> Tensor:
    """From how much of the pictures differs from the background."""
    count = min(corpus.drawn, 1000)
    parts = (corpus.batch(chosen) for chosen in torch.arange(count).split(32))
    differing = torch.stack([(differences(part, background) > CLEAR).sum() for part in parts]).sum()
    area = differing / max(1, int((seen.owner < count).sum()))
    return (area / math.pi).sqrt().clamp(4, 32)


def drawing_loss(engine: Engine, corpus: Corpus, seen: Sightings, located: bool) -> Callable[[], Tensor]:
    """`located` says that the sightings' boxes are exact, and not only the finder's rough places."""
    pool = seen.owner[seen.owner < corpus.drawn].unique()
    attributes = engine.coder.best(seen.scores)
    device = engine.device
    rough = engine.rough_boxes(seen.places.to(device)).cpu()

    def loss() -> Tensor:
        chosen, index = seen.scenes(pool, 40)
        pictures = corpus.batch(pool[chosen])
        flat = index.flatten()
        start = jitter_boxes(rough[flat], 0.12, 0.15)
        if located:
            near = jitter_boxes(seen.boxes[flat], 0.08, 0.08)
            start = torch.where(torch.rand(len(flat), 1) < 0.25, start, near)
        crops = engine.locator.crops(*around(corpus.pictures, seen.owner[flat], start, LOCATOR_REACH, device))
        crops = jitter_colors(crops, 0.8, exposure=0.6)
        with mixed_precision(device):
            boxes, codes = engine.locator(crops, start.to(device))
            codes = codes + 0.05 * torch.randn(codes.shape).to(device)
            boxes = boxes.unflatten(0, index.shape)
            codes = codes.unflatten(0, index.shape)
            # The painter sees where an object is, but must not use that to steer the locator.
            sprites = engine.sprites(Objects(attributes[index].to(device), boxes.detach(), codes))
        sprites = painter.Sprites(*(part.float() for part in sprites))

        columns, rows = (_lines(boxes.detach(), side, length) for side, length in enumerate(engine.frame))
        color, alpha, shade = painter.place(sprites, boxes, rows[:, None] + 0.5, columns[:, None] + 0.5)
        both = torch.cat([pictures, engine.background + tint(pictures, engine.background)], 1)
        picked = both.permute(0, 2, 3, 1)[
            torch.arange(len(both))[:, None, None], rows[..., None], columns[:, None]
        ]
        target, background = picked.permute(0, 3, 1, 2).contiguous().chunk(2, 1)
        ahead, order = _depth_order(target, color.detach(), alpha.detach(), sprites.nearness)
        drawn = painter.blend(background, color, painter.visibility(alpha, ahead), shade)
        error = F.smooth_l1_loss(drawn, target, reduction="sum", beta=0.08) / 3
        # Paint and shade cost a little, so that none is spent where the background would do.
        error = error + 0.001 * alpha.sum() + 0.0007 * shade.sum()
        error = error / (len(flat) * math.pi * engine.radius**2)
        if engine.finder.octaves > 1:  # cut-outs have settled what a box means
            shape = box_error(boxes.flatten(0, 1), seen.boxes[flat].to(device))
        else:
            shape = _misshapen(sprites.rgba[..., 3, :, :].flatten(0, 1))
        return 20 * error + 2 * shape + 0.3 * order

    return loss


def _misshapen(masks: Tensor) -> Tensor:
    """A box means something only if the mask in it is solid, centred, and has the unit disc's area."""
    axis = (pixel_centres(painter.SPRITE, painter.SPRITE / 2, masks.device) - 1) * painter.REACH
    area = masks.sum((1, 2)) + 1e-3
    centre = torch.stack([masks.sum(1) @ axis, masks.sum(2) @ axis], 1) / area[:, None]
    size = (area * (2 * painter.REACH / painter.SPRITE) ** 2 / math.pi).log()
    return size.square().mean() + centre.square().sum(1).mean() + 0.3 * (masks * (1 - masks)).mean()


def _depth_order(target: Tensor, color: Tensor, alpha: Tensor, nearness: Tensor) -> tuple[Tensor, Tensor]:
    """Where two objects overlap, the one whose colours fit the picture is in front.

    Returns that order, with `nearness` settling weak cases, and a loss that teaches it to `nearness`.
    """
    misfit = (color - target[:, None]).abs().mean(2)
    overlap = (alpha * misfit).flatten(2) @ alpha.flatten(2).mT
    evidence = overlap - overlap.mT
    gap = nearness[:, None] - nearness[..., None]
    ahead = (evidence + 0.2 * gap.detach().tanh() > 0).float()
    return ahead, (evidence.clamp(0, 2) * F.softplus(-gap)).sum() / nearness.numel()


def _lines(boxes: Tensor, side: int, length: int) -> Tensor:
    """Random rows or columns (B, LINES), mostly those that cross objects."""
    distance = (pixel_centres(length, 1, boxes.device) - boxes[..., side, None]).abs() / boxes[..., 2:].exp()
    weight = 0.12 + (distance < 1.4).sum(1)
    return (weight / torch.empty(weight.shape).exponential_().to(weight)).topk(min(LINES, length)).indices
