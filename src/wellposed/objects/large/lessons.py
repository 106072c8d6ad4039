"""The loss that teaches the large painter: redraw some pixels of each picture from the objects read in it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.objects.large.album import Album, Pixels
from wellposed.objects.large.painter import KIND, NOTHING, POSE, LargePainter, Styles
from wellposed.objects.painter import in_front

# What it costs, against the mean error of a pixel, to depart from what the model read.
BOX_COST = 0.2
POSE_COST = 0.01
OUTLINE_COST = 0.002
KIND_COST = 5e-5  # of each weight by which attributes tell kinds apart, so that paints come to share one kind
# Noise keeps the painter from knowing a training object by its exact place, or by its paint.
CODE_NOISE = 0.05
KIND_NOISE = 0.05
LATENT_NOISE = (0.06, 0.06, 0.03)
GRAIN = 0.1  # smaller errors are squared, so that grain averages out to the true colour


class Lessons(nn.Module):
    """The painter, and a correction of each training object's box and pose.

    The model reads a reduced picture, so its boxes are a large pixel or two off, which would blur all that
    the painter learns. The corrections are learned along with the painter, and then thrown away.
    """

    def __init__(self, painter: LargePainter, album: Album) -> None:
        super().__init__()
        self.painter = painter
        self.album = album
        painter.background.copy_(album.background)
        boxes = album.objects.boxes
        self.corrections = nn.Parameter(boxes.new_zeros(len(boxes), 3 + POSE))
        # These are kept, since making them copies to the device.
        self.origin, self.unit = album.engine.affine(None)
        self.blur = boxes.new_tensor([KIND_NOISE] * KIND + list(LATENT_NOISE))

    def loss(self, objects: int, pixels: int) -> Tensor:
        """On scenes with about so many objects in all, and so many pixels for each object."""
        album = self.album
        painter = self.painter
        group = album.group()
        # The rest is drawn on the device, since each copy to a GPU would wait for it.
        random = torch.Generator(album.engine.device).manual_seed(int(torch.randint(2**62, ())))
        rows = group.areas.multinomial(max(1, objects // group.members.shape[1]), True, generator=random)
        members = group.members[rows]
        attributes, read, codes = album.objects.take(members)

        shift, turn = F.embedding(members, self.corrections).split([3, POSE], 2)
        shift = 0.3 * shift
        boxes = read + torch.cat([shift[..., :2] * read[..., 2:].exp(), shift[..., 2:]], 2)
        latents = (boxes.detach() - self.origin) / self.unit
        traits = painter.traits(attributes, latents, codes + CODE_NOISE * _noise(codes, random))
        known, poses = traits.split([KIND + 3, POSE], 2)
        known = known + self.blur * _noise(known, random)
        styles = painter(attributes, torch.cat([known, F.normalize(poses + turn, dim=2)], 2), boxes.detach())
        ahead = in_front(album.engine.painter.nearness_of(attributes, latents))

        wanted = album.pixels(group.pictures[rows], read, pixels, random)
        departure = BOX_COST * shift.square().sum(2).mean() + POSE_COST * turn.square().sum(2).mean()
        variety = KIND_COST * painter.kind.weight.abs().sum()
        return self._error(members, styles, boxes, ahead, wanted, random) + departure + variety

    def _error(
        self,
        members: Tensor,
        styles: Styles,
        boxes: Tensor,
        ahead: Tensor,
        wanted: Pixels,
        random: torch.Generator,
    ) -> Tensor:
        painter = self.painter
        x, y, log_radius = boxes[..., None].unbind(2)
        xs = (wanted.xs[:, None] - x) * (-log_radius).exp()  # (B, N, P)
        ys = (wanted.ys[:, None] - y) * (-log_radius).exp()
        shade = painter.shades(styles, xs.flatten(0, 1), ys.flatten(0, 1)).view_as(xs)

        # An object is painted only at the pixels that it may cover, and a few more in its square.
        rough, margin, in_square = self.album.rough_alphas(members, xs.detach(), ys.detach())
        needed = margin > 0.1
        urgency = 2 * needed + in_square + 0.1 * _noise(rough[:, :1], random)
        asked = urgency.topk(xs.shape[2] // xs.shape[1], sorted=False).indices
        complete = needed.scatter(2, asked, False).sum(1) == 0
        own_xs, own_ys = (axis.gather(2, asked).flatten(0, 1) for axis in (xs, ys))
        own_logits, features = painter.solidity(styles, own_xs, own_ys)
        color = painter.colors(styles, own_xs, own_ys, features).unflatten(0, members.shape)
        logits = torch.full_like(rough, NOTHING).scatter(2, asked, own_logits.view_as(asked))

        unhidden = (ahead @ F.logsigmoid(-logits)).exp()
        share = logits.sigmoid() * unhidden
        light = (1 - share.sum(1, keepdim=True)) * (-shade.sum(1, keepdim=True)).exp()
        paint = (color * share.gather(2, asked)[:, :, None]).transpose(1, 2).flatten(2)
        drawn = (wanted.floor * light).scatter_add(2, asked.flatten(1)[:, None].expand_as(paint), paint)
        error = F.smooth_l1_loss(drawn, wanted.seen, reduction="none", beta=GRAIN).mean(1)

        # Where the model's own painter is sure, its outline guides: far from an edge, errors teach no alpha.
        sureness = ((2 * rough - 1) ** 4 * unhidden.detach()).gather(2, asked)
        solid = rough.gather(2, asked).round()
        outline = F.binary_cross_entropy_with_logits(own_logits.view_as(asked), solid, sureness)
        return (error * complete).mean() + OUTLINE_COST * outline


def _noise(like: Tensor, random: torch.Generator) -> Tensor:
    return torch.randn(like.shape, generator=random, device=like.device)
