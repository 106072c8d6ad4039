"""The loss that teaches locating and painting: redraw each picture from its objects."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.nn.layers import jitter_colors
from wellposed.nn.resampling import pixel_centres
from wellposed.objects import painter
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.learning.corpus import Corpus, Sightings
from wellposed.objects.learning.reading import jitter_boxes

LINES = 60  # rows and columns compared in each picture


def survey_background(corpus: Corpus, seen: Sightings) -> dict[str, Tensor]:
    """The median background, and the typical object's radius from how much differs from it."""
    count = min(corpus.drawn, 1000)
    pictures = corpus.batch(slice(count))
    pictures -= _cast(pictures, _median(pictures))
    background = _median(pictures)
    differing = sum(((part - background).abs().amax(1) > 0.1).sum() for part in pictures.split(32))
    area = differing / (seen.owner < count).sum().clamp(min=1)
    return {"background": background, "radius": (area / math.pi).sqrt().clamp(4, 32)}


def _median(pictures: Tensor) -> Tensor:
    """In bands, since `median` copies what it is given."""
    return torch.cat([band.median(0).values for band in pictures.split(8, 2)], 1)


def _cast(pictures: Tensor, background: Tensor) -> Tensor:
    """How far each picture's background (N, 3, 1, 1) is from the usual one."""
    return (pictures[..., ::4, ::4] - background[..., ::4, ::4]).flatten(2).median(2).values[..., None, None]


def drawing_loss(engine: Engine, corpus: Corpus, seen: Sightings, located: bool) -> Callable[[], Tensor]:
    """`located` says that the sightings' boxes are exact, and not only the finder's rough places."""
    pool = seen.owner[seen.owner < corpus.drawn].unique()
    attributes = engine.coder.best(seen.scores)
    device = engine.device
    axis = (pixel_centres(painter.SPRITE, painter.SPRITE / 2, device) - 1) * painter.REACH

    def loss() -> Tensor:
        chosen, index = seen.scenes(pool, 40)
        pictures = corpus.batch(pool[chosen])
        flat = index.flatten()
        start = jitter_boxes(engine.rough_boxes(seen.places[flat].to(device)), 0.12, 0.15)
        if located:
            near = jitter_boxes(seen.boxes[flat].to(device), 0.08, 0.08)
            start = torch.where(torch.rand(len(flat), 1).to(device) < 0.25, start, near)
        crops = engine.locator.crops(corpus.batch(seen.owner[flat]), start)
        boxes, codes = engine.locator(jitter_colors(crops, 0.8, exposure=0.6), start)
        codes = codes + 0.05 * torch.randn(codes.shape).to(device)
        boxes = boxes.unflatten(0, index.shape)
        codes = codes.unflatten(0, index.shape)
        # The painter sees where an object is, but must not use that to steer the locator.
        sprites = engine.sprites(Objects(attributes[index].to(device), boxes.detach(), codes))

        columns, rows = (_lines(boxes.detach(), side, length) for side, length in enumerate(engine.frame))
        color, alpha, shade = painter.place(sprites, boxes, rows[:, None] + 0.5, columns[:, None] + 0.5)
        both = torch.cat([pictures, engine.background + _cast(pictures, engine.background)], 1)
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

        # A box means something only if the mask in it is solid, centred, and has the unit disc's area.
        mask = sprites.rgba[..., 3, :, :].flatten(0, 1)
        area = mask.sum((1, 2)) + 1e-3
        centre = torch.stack([mask.sum(1) @ axis, mask.sum(2) @ axis], 1) / area[:, None]
        size = (area * (2 * painter.REACH / painter.SPRITE) ** 2 / math.pi).log()
        shape = size.square().mean() + centre.square().sum(1).mean() + 0.3 * (mask * (1 - mask)).mean()
        return 20 * error + 2 * shape + 0.3 * order

    return loss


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
