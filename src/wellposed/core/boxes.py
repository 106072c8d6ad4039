"""Relations as log-odds over boxes. A statement's energy is softplus(-odds), which is differentiable.

A box is (left, top, right, bottom) on the last axis, in shares of the picture. The other axes broadcast.
Every relation is as the viewer sees it, and none depends on what the things are: "a bed on a cat" is
judged as "a cat on a bed" is.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache

import torch
from torch import Tensor, nn

from wellposed.io import storage
from wellposed.language.description import BIGGER, SMALLER

SUREST = 8.0  # boxes alone never give higher odds
UNKNOWN = -2.0  # the odds of a relation that geometry says nothing of, before it is learned
THINNEST = 1e-3
CONVERSES = {"right": "left", "below": "above", "behind": "front", SMALLER: BIGGER}
ONE_WAY = ("left", "above", "on", "under", "in", "front")  # never true of a pair in both orders


def centre(box: Tensor) -> Tensor:
    return (box[..., :2] + box[..., 2:]) / 2


def size(box: Tensor) -> Tensor:
    return (box[..., 2:] - box[..., :2]).clamp(min=THINNEST)


def area(box: Tensor) -> Tensor:
    width, height = size(box).unbind(-1)
    return width * height


def shared_sides(a: Tensor, b: Tensor) -> Tensor:
    """The width and height that two boxes have in common. A gap between them is negative."""
    return torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])


def shared_area(a: Tensor, b: Tensor) -> Tensor:
    width, height = shared_sides(a, b).clamp(min=0).unbind(-1)
    return width * height


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union."""
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared)


def _bounded(odds: Tensor) -> Tensor:
    return SUREST * torch.tanh(odds / SUREST)


def offset(a: Tensor, b: Tensor) -> Tensor:
    """From a's centre to b's, on a scale where boxes that just touch are 1 apart."""
    return 2 * (centre(b) - centre(a)) / (size(a) + size(b))


def _before(along: Tensor, across: Tensor) -> Tensor:
    """The further apart two things are across an axis, the more they must be along it."""
    return 10 * (along - 0.1 - 0.4 * across.abs().clamp(max=1))


def _left(a: Tensor, b: Tensor) -> Tensor:
    x, y = offset(a, b).unbind(-1)
    return _before(x, y)


def _above(a: Tensor, b: Tensor) -> Tensor:
    x, y = offset(a, b).unbind(-1)
    return _before(y, x)


def _shared_width(a: Tensor, b: Tensor) -> Tensor:
    """As a share of the narrower box."""
    return shared_sides(a, b)[..., 0] / torch.minimum(size(a), size(b))[..., 0]


def _on(a: Tensor, b: Tensor) -> Tensor:
    """It is over the other, and its bottom reaches the other's top but not the other's bottom."""
    foot = (a[..., 3] - b[..., 1]) / size(b)[..., 1]
    reaches = 20 * (a[..., 3] - b[..., 1] + 0.1 * size(a)[..., 1]) / size(a)[..., 1]
    return torch.stack([8 * (_shared_width(a, b) - 0.6), reaches, 10 * (0.95 - foot)]).amin(0)


def _under(a: Tensor, b: Tensor) -> Tensor:
    lower = 8 * offset(b, a)[..., 1]
    return torch.minimum(8 * (_shared_width(a, b) - 0.5), lower)


def _in(a: Tensor, b: Tensor) -> Tensor:
    return torch.minimum(10 * (shared_area(a, b) / area(a) - 0.75), 3 * (area(b) / area(a)).log())


def _front(a: Tensor, b: Tensor) -> Tensor:
    """On level ground, the nearer thing stands lower in the picture."""
    return 3 * torch.tanh(8 * (a[..., 3] - b[..., 3])) - 0.3


def _near(a: Tensor, b: Tensor) -> Tensor:
    gap = shared_sides(a, b).clamp(max=0).norm(dim=-1)
    extent = (area(a).sqrt() + area(b).sqrt()) / 2
    return 6 * (0.3 - gap / extent)


def _bigger(a: Tensor, b: Tensor) -> Tensor:
    return 6 * ((area(a) / area(b)).log() - 0.15)


GEOMETRY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "left": _left,
    "above": _above,
    "on": _on,
    "under": _under,
    "in": _in,
    "front": _front,
    "near": _near,
    BIGGER: _bigger,
}


def geometric_odds(relation: str, a: Tensor, b: Tensor) -> Tensor:
    """By geometry alone."""
    if relation in CONVERSES:
        return geometric_odds(CONVERSES[relation], b, a)
    if relation == "far":
        return -geometric_odds("near", a, b)
    if relation not in GEOMETRY:
        return torch.full_like(area(a) + area(b), UNKNOWN)
    return _bounded(GEOMETRY[relation](a, b))


def place_odds(box: Tensor) -> dict[str, Tensor]:
    x, y = (centre(box) - 0.5).unbind(-1)
    nearness = torch.maximum(box[..., 3] - 0.75, area(box).sqrt() - 0.5)
    odds = {
        "on the left": 30 * (-x - 0.05),
        "on the right": 30 * (x - 0.05),
        "in the middle": 30 * torch.minimum(0.15 - x.abs(), 0.25 - y.abs()),
        "at the front": 15 * nearness,
        "at the back": -15 * nearness,
        "at the top": 30 * (-y - 0.08),
        "at the bottom": 30 * (y - 0.08),
    }
    return {name: _bounded(value) for name, value in odds.items()}


def between_odds(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """Whether a lies on the way from b to c."""
    way = centre(c) - centre(b)
    length = way.norm(dim=-1).clamp(min=THINNEST)
    step = centre(a) - centre(b)
    along = (step * way).sum(-1) / length**2
    aside = (step[..., 0] * way[..., 1] - step[..., 1] * way[..., 0]).abs() / length
    # Things of different heights on one floor have their centres off the line.
    leeway = 0.15 * length + (area(a).sqrt() + area(b).sqrt() + area(c).sqrt()) / 6
    apart = offset(b, c).abs().amax(-1) - 0.8
    on_the_way = torch.minimum(20 * (0.38 - (along - 0.5).abs()), 6 * (1 - aside / leeway))
    return _bounded(on_the_way.minimum(10 * apart))


def _measurements(a: Tensor, b: Tensor) -> Tensor:
    """What the learned correction sees. It is the same for a pair and its mirror image."""
    both = size(a) + size(b)
    x, y = offset(a, b).unbind(-1)
    shared = shared_area(a, b)
    tops_and_bottoms = [a[..., 1], a[..., 3], b[..., 1], b[..., 3]]
    steps = [(a[..., i] - b[..., j]) / both[..., 1] for i in (1, 3) for j in (1, 3)]
    single = [x.abs().tanh(), y.tanh(), shared / area(a), shared / area(b), *tops_and_bottoms]
    single += [torch.tanh(3 * step) for step in steps]
    double = [size(a).log() / 2, size(b).log() / 2, (size(a) / size(b)).log() / 2]
    double += [(shared_sides(a, b) / size(box)).tanh() for box in (a, b)]
    return torch.cat([torch.stack(single, -1), *double], -1)


class BoxRelations(nn.Module):
    """Geometry, plus a learned correction for each of `learned`. It starts with no correction."""

    def __init__(self, learned: Sequence[str], width: int = 48) -> None:
        super().__init__()
        self.learned = list(learned)
        inputs = _measurements(torch.ones(4), torch.ones(4)).numel()
        self.hidden = nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())
        self.correction = nn.Linear(width, len(self.learned))
        nn.init.zeros_(self.correction.weight)
        nn.init.zeros_(self.correction.bias)

    def start(self, a: Tensor, b: Tensor) -> Tensor:
        return torch.stack([geometric_odds(name, a, b) for name in self.learned], -1)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        """(..., learned), for two lists of boxes of one shape."""
        return self.start(a, b) + self.correction(self.hidden(_measurements(a, b)))

    def odds(self, a: Tensor, b: Tensor) -> dict[str, Tensor]:
        """Every relation of two things. A relation and its opposite never hold together."""
        both = self._both_ways(a, b, dict.fromkeys([*self.learned, *GEOMETRY]))
        return {name: _directed(name, both) for name in (*both, *CONVERSES, "far")}

    def odds_of(self, predicate: str, *boxes: Tensor) -> Tensor:
        """One place, relation or "between", of so many lists of boxes."""
        if len(boxes) == 1:
            return place_odds(*boxes)[predicate]
        if len(boxes) == 3:
            return between_odds(*boxes)
        basis = "near" if predicate == "far" else CONVERSES.get(predicate, predicate)
        subjects, others = boxes
        return _directed(predicate, self._both_ways(subjects, others, [basis]))

    def _both_ways(self, a: Tensor, b: Tensor, names: Collection[str]) -> dict[str, Tensor]:
        """Each entry holds the odds for (a, b), and then those for (b, a)."""
        orders = (torch.stack([a, b]), torch.stack([b, a]))
        is_learned = any(name in self.learned for name in names)
        learned = dict(zip(self.learned, self(*orders).unbind(-1))) if is_learned else {}
        both = {name: learned[name] if name in learned else geometric_odds(name, *orders) for name in names}
        for name in both.keys() & ONE_WAY:
            both[name] = both[name] - both[name].flip(0).clamp(min=0)
        return both


def _directed(name: str, both: dict[str, Tensor]) -> Tensor:
    if name in CONVERSES:
        return both[CONVERSES[name]][1]
    if name in ("near", "far"):
        return both["near"].mean(0) * (1 if name == "near" else -1)
    return both[name][0]


@cache
def learned_relations() -> BoxRelations:
    """Those of the bundled photo model, on the CPU."""
    folder = storage.BUNDLED / "photos"
    saved = storage.read_tensors(folder / "weights.safetensors")
    with storage.building(folder), torch.inference_mode(False):
        relations = BoxRelations(storage.read_config(folder, "photos")["relations"])
    relations.load_state_dict({key: saved[f"relations.{key}"] for key in relations.state_dict()})
    return relations.eval().requires_grad_(False)
