"""Finds a box for each thing, so that the relations hold and the boxes lie where the model already looks.

A layout's energy is the sum of its relations' energies, as Liu et al. (2021) compose them. They are those of
the photo model. Their slopes vanish far from the truth, so the layout is searched for, and not descended to.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.boxes import centre, learned_relations, offset, size
from wellposed.diffusion.presets import Preset
from wellposed.language.description import Fact

FIRST_DRAWS = 512
LATER_DRAWS = 128
RESTARTS = 8  # while some relation is false
MARGIN = 3.0  # the log-odds that a relation should have, since a picture follows its layout only roughly
GAP = 1.27  # between centres, where boxes that just touch are 1 apart
CROWDING = 20.0  # the weight of lying closer than that
FIT = 1.0  # the weight of minus the log of the attention under each box
TOUCHING = ("on", "under", "in", "front", "behind")  # the things of these may overlap
FULLEST = 0.5  # the share of the picture that all boxes may cover


def cells(maps: Tensor) -> Tensor:
    """The x and y (H * W, 2) of each cell of the maps, in shares of the picture."""
    axes = [(torch.arange(side, device=maps.device) + 0.5) / side for side in maps.shape[-2:]]
    return torch.cartesian_prod(*axes).flip(1)


def spots(boxes: Tensor, places: Tensor) -> Tensor:
    """For each box, a Gaussian (N, places) that is 1 at its centre and has half its size as the deviation."""
    distances = 2 * (places - centre(boxes)[:, None]) / size(boxes)[:, None]
    return torch.exp(-distances.square().sum(2) / 2)


def choose_layout(shares: Tensor, facts: Sequence[Fact], preset: Preset) -> Tensor:
    """Boxes (N, 4) for things whose attention is spread as `shares` (N, H, W). It works on the CPU."""
    search = _Search(shares.float().cpu(), facts, preset)
    best = search.attempt()
    for _ in range(RESTARTS):
        if search.holds(best):
            break
        best = search.best(torch.stack([best, search.attempt()]))
    return search.boxes(best)


class _Search:
    """A draw is (N, 4): each thing's centre, and the logs of its sides in deviations from the usual."""

    def __init__(self, shares: Tensor, facts: Sequence[Fact], preset: Preset) -> None:
        self.count = len(shares)
        self.side = min(preset.thing_size, (FULLEST / self.count) ** 0.5)
        self.spread = preset.size_spread
        self.columns = preset.columns
        self.places = cells(shares)
        # The same draws serve every picture, so that its layout depends on its attention alone.
        self.generator = torch.Generator().manual_seed(0)
        blur = spots(torch.cat([self.places - self.side / 2, self.places + self.side / 2], 1), self.places)
        self.chances = F.normalize(shares.flatten(1) @ blur, p=1) + 1e-6
        self.surprise = -self.chances.log().view_as(shares)
        self.kinds: dict[tuple[str, bool], list[tuple[int, ...]]] = {}
        self.apartness = 1 - torch.eye(self.count)
        for fact in facts:
            self.kinds.setdefault((fact.predicate, fact.negated), []).append(fact.arguments)
            if fact.predicate in TOUCHING and not fact.negated:
                self.apartness[fact.arguments] = self.apartness[fact.arguments[::-1]] = 0.05

    def attempt(self) -> Tensor:
        best = self.best(self.first_draws())
        for step in range(self.count):
            best = self.best(self.varied(best, 1 - step / self.count))
        return best

    def holds(self, draw: Tensor) -> bool:
        return bool(self._leads(self.boxes(draw[None])).min() > 0)

    def first_draws(self) -> Tensor:
        chosen = torch.multinomial(self.chances.sqrt(), FIRST_DRAWS, True, generator=self.generator)
        noise = torch.randn(FIRST_DRAWS, self.count, 4, generator=self.generator)
        return torch.cat([self.places[chosen.T] + 0.03 * noise[..., :2], noise[..., 2:]], 2)

    def varied(self, draw: Tensor, reach: float) -> Tensor:
        """The draw itself, and others in which most things move a little and a few move far."""
        noise = torch.randn(LATER_DRAWS, self.count, 4, generator=self.generator)
        lengths = torch.rand(LATER_DRAWS, self.count, 1, generator=self.generator) ** self.count
        lengths[0] = 0
        return draw + reach * lengths * noise * torch.tensor([0.25, 0.25, 1, 1])

    def boxes(self, draws: Tensor) -> Tensor:
        sides = (self.side * torch.exp(self.spread * draws[..., 2:])).clamp(max=0.8)
        centres = draws[..., :2].clamp(0.6 * sides, 1 - 0.6 * sides)
        return torch.cat([centres - sides / 2, centres + sides / 2], -1)

    def best(self, draws: Tensor) -> Tensor:
        boxes = self.boxes(draws)
        oddness = draws[..., 2:].square().sum((1, 2)) / 2 if self.spread else 0
        leads = self._leads(boxes)
        # A false relation must cost more than any gain in fit or room.
        relations = (2 * F.softplus(MARGIN - leads) + CROWDING * (leads < 0)).sum(1)
        energies = relations + self._crowding(boxes) + self._misfit(boxes) + oddness
        return draws[energies.argmin()]

    def _leads(self, boxes: Tensor) -> Tensor:
        """The log-odds (draws, facts) that each fact is as stated."""
        leads = []
        for (predicate, negated), arguments in self.kinds.items():
            odds = learned_relations().odds_of(predicate, *boxes[:, torch.tensor(arguments)].unbind(2))
            leads.append(-odds if negated else odds)
        return torch.cat(leads, 1)

    def _crowding(self, boxes: Tensor) -> Tensor:
        offsets = offset(boxes[:, :, None], boxes[:, None])
        closeness = (1 - offsets.norm(dim=3) / GAP).clamp(min=0)
        shared_width = (1 - offsets[..., 0].abs()).clamp(min=0)
        return ((CROWDING * closeness + self.columns * shared_width) * self.apartness).sum((1, 2))

    def _misfit(self, boxes: Tensor) -> Tensor:
        grid = 2 * centre(boxes).transpose(0, 1)[:, None] - 1
        surprise = F.grid_sample(self.surprise[:, None], grid, padding_mode="border", align_corners=False)
        return FIT * surprise[:, 0, 0].sum(0)
