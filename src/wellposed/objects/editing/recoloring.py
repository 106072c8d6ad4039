"""Reorders a stack of objects that differ only in colour by trading their colours. Nothing has to move."""

from itertools import permutations

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.matching import Matcher
from wellposed.language.description import Description
from wellposed.objects.editing.filters import grow, shrink, soften
from wellposed.objects.editing.retouching import Retoucher
from wellposed.objects.engine import Reading

TALLEST = 6
LEAST_CHROMA = 0.06  # grayer objects cannot be told from shadow


def trade(retoucher: Retoucher, reading: Reading, matcher: Matcher, wanted: Description) -> Tensor | None:
    """The picture after the smallest trade that makes the description true, if there is one."""
    if None in (match := matcher.assign(wanted)).objects:
        return None
    slots = match.nearest
    false = [
        slots[f.subject] for f in wanted.facts if not matcher.fact(f, f.renumbered(slots).arguments).holds
    ]
    stack = retoucher.engine.stacks(reading.odds)[false[0]].nonzero()[:, 0].tolist() if false else []
    kinds = reading.objects.attributes[stack]
    if not 1 < len(stack) <= TALLEST or (kinds != kinds[0]).any(0).sum() != 1:
        return None
    for order in sorted(permutations(stack), key=lambda order: sum(a != b for a, b in zip(order, stack))):
        places = dict(zip(stack, order))
        after = tuple(places.get(slot, slot) for slot in slots)
        if all(matcher.fact(fact, fact.renumbered(after).arguments).holds for fact in wanted.facts):
            return _recolored(
                retoucher, {place: source for source, place in places.items() if place != source}
            )
    return None


def _recolored(retoucher: Retoucher, sources: dict[int, int]) -> Tensor | None:
    """Pixels go to the nearby object whose hue they have. They keep their shading and any floor in them."""
    picture, scale, places = retoucher.picture, retoucher.scale, list(sources)
    cores = shrink(retoucher.share, 2 * scale) + 1e-9
    colors = cores.flatten(1) @ picture.flatten(1).T / cores.sum((1, 2))[:, None]
    gray = F.normalize(retoucher.floor.mean((1, 2)), dim=0)
    chromas, seen = (x - (x @ gray)[..., None] * gray for x in (colors, picture.permute(1, 2, 0)))
    hues = F.normalize(chromas)
    alike = hues[places] @ hues[places].T - torch.eye(len(places), device=hues.device)
    if chromas[places].norm(dim=1).min() < LEAST_CHROMA or alike.max() > 0.9:
        return None
    amount = (seen @ hues.T).permute(2, 0, 1)
    fit = amount / seen.norm(dim=2).clamp(min=1e-4)
    near = soften(grow((retoucher.share > 0.5).float(), 3 * scale), scale)
    owner = (fit + 0.3 * soften(retoucher.share, scale) + 3 * near).argmax(0)
    owner = torch.where(
        (amount / chromas.norm(dim=1)[:, None, None] * near * (fit > 0.6)).amax(0) > 0.35, owner, -1
    )
    edited, inside = picture, shrink((owner >= 0).float(), 0.6 * scale)
    for place, source in sources.items():
        old, new, own = colors[place, :, None, None], colors[source, :, None, None], (owner == place).float()
        rim = grow(own, 0.6 * scale) * ((owner == place) | (owner < 0))
        step = old - retoucher.floor
        cover = (((picture - retoucher.floor) * step).sum(0) / step.square().sum(0).clamp(min=1e-4)).clamp(
            0, 1
        )
        # Bright paint clips, so shading weakens as a colour brightens.
        light = (picture.sum(0) / old.sum()).clamp(0, 1.3) ** (old.sum() / new.sum()).clamp(0.5, 1.2)
        edited = edited.lerp((picture + cover * (new - old)).lerp(new * light, own * inside), rim)
    return edited
