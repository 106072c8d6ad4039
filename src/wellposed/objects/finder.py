"""Finds objects, having learned only which ones each caption names."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.nn.layers import AttributeCoder, conv, mixture_loss

STRIDE = 4
MOST_OCTAVES = 4
OCTAVE_RADIUS = 9  # of a typical object in its own octave's pixels, at which it just fits the field

type Cells = tuple[list[Tensor], Tensor, Tensor]


class Finder(nn.Module):
    """Every cell gives a mass and attribute probabilities. A caption's object is drawn from their mixture.

    The receptive field is kept to 39 px, so that an object's mass has to lie on the object.
    """

    octaves = 1

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        self.coder = AttributeCoder(counts)
        self.trunk = nn.Sequential(
            conv(3, 16, 2), conv(16, 32, 2), conv(32, 32), conv(32, 32), conv(32, 48, 1, 2)
        )
        self.head = nn.Conv2d(48, 1 + self.coder.width, 1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Log mass (N, h, w) and attribute logits (N, h, w, values)."""
        cells = self.head(self.trunk(pictures - 0.5)).float().permute(0, 2, 3, 1)
        return cells[..., 0] - 5, cells[..., 1:]

    def _log_probabilities(self, logits: Tensor) -> Tensor:
        """(N, cells, values). A softmax over so few values is several times as quick along a middle axis."""
        parts = logits.flatten(1, 2).mT.contiguous().split(self.coder.counts, 1)
        return torch.cat([part.log_softmax(1) for part in parts], 1).mT

    def loss(self, mass: Tensor, logits: Tensor, named: Tensor, centring: bool = False) -> Tensor:
        """`named` (N, M, A) holds the captions' attributes. `centring` draws each object's mass together."""
        credit = -2 * (self._scatter(mass, logits, named)[1] / STRIDE**2).log1p() if centring else 0.0
        cells = self._log_probabilities(logits)
        return mixture_loss(mass.flatten(1), cells, self.coder.one_hot(named), credit)

    @torch.no_grad()
    def _scatter(self, mass: Tensor, logits: Tensor, named: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's share (N, M, cells) of each named object, and squared distance from its centre."""
        fit = self.coder.one_hot(named) @ self._log_probabilities(logits).mT
        shares = (fit + mass.flatten(1)[:, None]).softmax(2)
        places = torch.cartesian_prod(*(torch.arange(n).to(mass) * STRIDE for n in mass.shape[1:]))
        return shares, ((shares @ places)[:, :, None] - places).square().sum(3)

    def spread(self, pictures: Tensor, named: Tensor) -> Tensor:
        """How far, in pixels, a typical named object's mass lies from its centre."""
        mass, logits = self(pictures)
        shares, distances = self._scatter(mass, logits, named)
        return (shares * distances.sqrt()).sum(2)[(named >= 0).any(2)].median()

    def find(self, pictures: Tensor, most: int, least_mass: float) -> tuple[Tensor, Tensor, Tensor]:
        """Each peak's picture index (K,), place (K, 2) and attribute log-probabilities, strongest first."""
        log_mass, logits = self(pictures)
        peaks, places = _peaks(log_mass)
        owner, cell = _strongest(peaks, most, least_mass)
        return owner, places[owner, cell], self.coder.log_softmax(logits.flatten(1, 2)[owner, cell])

    @staticmethod
    def coincide(boxes: Tensor) -> Tensor:
        """Which boxes (K, K) of one picture are so alike that they stand for the same object."""
        radii = boxes[:, 2].exp()
        return torch.cdist(boxes[:, :2], boxes[:, :2]) < 0.55 * torch.minimum(radii, radii[:, None])


class OctaveFinder(Finder):
    """Looks at the picture at full size, half size and so on, and gives each object's radius too.

    An object is found in the octave where it fits the field. So a frame is seen whole, and things that
    share a centre are found apart. It learns from collages, whose boxes are known.
    """

    def __init__(self, counts: Sequence[int], octaves: int) -> None:
        if not 1 < octaves <= MOST_OCTAVES:
            raise ValueError(f'"octaves" must be from 1 to {MOST_OCTAVES}')
        super().__init__(counts)
        self.octaves = octaves
        self.head = nn.Conv2d(48, 2 + self.coder.width, 1)  # the last is the log radius

    def cells(self, pictures: Tensor) -> Cells:
        """Each octave's log mass (N, h, w), and all cells' log radii (N, cells) and attribute logits."""
        views = [pictures - 0.5]
        for _ in range(self.octaves - 1):
            views.append(F.avg_pool2d(views[-1], 2))
        masses = []
        radii = []
        logits = []
        for octave, features in enumerate(self._features(views)):
            cells = self.head(features).float().permute(0, 2, 3, 1)
            masses.append(cells[..., 0] - 5)
            logits.append(cells[..., 1:-1].flatten(1, 2))
            radii.append(0.3 * cells[..., -1].flatten(1) + math.log(OCTAVE_RADIUS * 2**octave))
        return masses, torch.cat(radii, 1), torch.cat(logits, 1)

    def _features(self, views: list[Tensor]) -> list[Tensor]:
        """The trunk on each view. They are normalised together, as they will be once training is over."""
        for convolve, normalise, activate in map(nn.Module.children, self.trunk):
            views = [convolve(view).permute(0, 2, 3, 1) for view in views]
            pixels = torch.cat([view.flatten(1, 2) for view in views], 1)[:, None].permute(0, 3, 1, 2)
            pixels = activate(normalise(pixels))[:, :, 0]
            parts = pixels.split([view.shape[1] * view.shape[2] for view in views], 2)
            views = [part.unflatten(2, view.shape[1:3]) for part, view in zip(parts, views)]
        return views

    def box_loss(self, found: Cells, owner: Tensor, boxes: Tensor, attributes: Tensor) -> Tensor:
        """For the `cells` of pictures whose objects (K,) are all known.

        Each object's unit of mass belongs to the four cells about its centre, in its own octave. The mass
        is fitted as the rate of a Poisson count, which needs no balancing against the empty cells.
        """
        masses, radii, logits = found
        octave = ((boxes[:, 2] - math.log(OCTAVE_RADIUS)) / math.log(2)).round().clamp(0, self.octaves - 1)
        shares = []
        for index, mass in enumerate(masses):
            across, down = (_about(boxes[:, axis] / 2**index, mass.shape[2 - axis]) for axis in range(2))
            shares.append((down[:, :, None] * across[:, None]).flatten(1) * (octave == index)[:, None])
        share, cell = torch.cat(shares, 1).topk(4)
        owner = owner[:, None]
        log_mass = torch.cat([mass.flatten(1) for mass in masses], 1)
        named = (self.coder.log_softmax(logits[owner, cell]) * self.coder.one_hot(attributes)[:, None]).sum(2)
        misfit = 4 * (radii[owner, cell] - boxes[:, 2:]).abs() - named - log_mass[owner, cell]
        return (log_mass.clamp(max=20).exp().sum() + (share * misfit).sum()) / len(boxes)

    def find(self, pictures: Tensor, most: int, least_mass: float) -> tuple[Tensor, Tensor, Tensor]:
        """As `Finder.find`, with whole boxes (K, 3) for places."""
        masses, radii, logits = self.cells(pictures)
        peaks, places = zip(*map(_peaks, masses))
        centres = torch.cat([place * 2**octave for octave, place in enumerate(places)], 1)
        owner, cell = _strongest(torch.cat(peaks, 1), most, least_mass)
        boxes = torch.cat([centres[owner, cell], radii[owner, cell, None]], 1)
        return owner, boxes, self.coder.log_softmax(logits[owner, cell])

    @staticmethod
    def coincide(boxes: Tensor) -> Tensor:
        return Finder.coincide(boxes) & ((boxes[:, 2] - boxes[:, 2:]).abs() < math.log(1.3))


def _about(places: Tensor, cells: int) -> Tensor:
    """The weights (K, cells) along one axis whose centre of mass is each place."""
    position = ((places - 0.5) / STRIDE).clamp(0, cells - 1)
    return (1 - (position[:, None] - torch.arange(cells, device=places.device)).abs()).relu()


def _peaks(log_mass: Tensor) -> tuple[Tensor, Tensor]:
    """The mass (N, cells) about each cell that is a peak, and the centre (N, cells, 2) of that mass."""
    mass = log_mass.clamp(max=20).exp()[:, None]
    ys, xs = (torch.arange(length, device=mass.device) * STRIDE + 0.5 for length in mass.shape[2:])
    sums = F.avg_pool2d(torch.cat([mass, mass * xs, mass * ys[:, None]], 1), 3, 1, 1) * 9
    peaks = sums[:, :1] * (mass == F.max_pool2d(mass, 3, 1, 1))
    return peaks.flatten(1), (sums[:, 1:] / sums[:, :1]).flatten(2).mT


def _strongest(peaks: Tensor, most: int, least_mass: float) -> tuple[Tensor, Tensor]:
    """The picture (K,) and the cell of each peak that counts."""
    strength, cells = peaks.topk(min(most, peaks.shape[1]))
    owner, rank = (strength > least_mass).nonzero(as_tuple=True)
    return owner, cells[owner, rank]
