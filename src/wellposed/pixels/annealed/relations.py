"""E(x | Enc(r)) in Eq. 4 of Liu et al. (2021), as minus the log of how often the picture shows the relation.

Each cell of the picture has a mass and a probability for each attribute, and each pair of cells has one for
each relation. Captions alone teach them all.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.language.description import Description
from wellposed.language.variations import clauses
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import AttributeCoder, mixture_loss, mlp
from wellposed.pixels.annealed.denoiser import SPREAD
from wellposed.pixels.annealed.layers import LevelCoder, Residual, coordinates, halving

RANK = 16  # of the part of a pair's log-odds that depends on what its two cells show
# Both parts of the log-odds are bounded. Unbounded ones run off to where no gradient brings them back.
MOST_FOR_LOOKS = 5.0
MOST_FOR_OFFSET = 10.0
LEAST_CHANCE = 1e-12
MOST_CHANCE = 0.5  # that two random objects stand in a directed relation
ANCHOR = 0.1  # the weight of the pull towards that chance


class Cells(NamedTuple):
    mass: Tensor  # (N, cells), as a log
    named: Tensor  # (N, cells, values), log-probabilities
    related: Tensor  # (N, relations, cells, cells), probabilities


class Relations(nn.Module):
    """A condition is the subject's values, the object's values and the relation, one-hot and side by side."""

    def __init__(self, vocabulary: Vocabulary, width: int, dropout: float) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.coder = AttributeCoder(vocabulary.counts)
        self.relations = len(vocabulary.relations)
        wide = 2 * width
        self.level = LevelCoder()
        self.stem = halving(3, width)
        self.fine = Residual(width)
        self.down = halving(width, wide)
        self.near = Residual(wide)
        self.far = nn.ModuleList([Residual(wide), Residual(wide)])
        self.place = mlp(2, 32, wide)
        self.dropout = dropout
        self.objects = mlp(wide, wide, 1 + self.coder.width)
        self.ends = mlp(wide, wide, 2 * self.relations * RANK)
        self.offsets = mlp(4, 48, 48, self.relations)
        self.to(memory_format=torch.channels_last)

    def embed(self, descriptions: Sequence[Description]) -> Tensor:
        """One condition for each whole description: the mean of its clauses' conditions."""
        words = self.vocabulary
        device = self.stem.weight.device
        groups = [clauses(description) for description in descriptions]
        parts = [clause for group in groups for clause in group]
        ends = [[words.indices(part.objects[end]) for end in (0, -1)] for part in parts]
        subjects, others = self.coder.one_hot(torch.tensor(ends, device=device)).cpu().unbind(1)
        stated = [{fact.predicate for fact in part.facts} for part in parts]
        relations = torch.tensor([[float(name in names) for name in words.relations] for names in stated])
        each = torch.cat([subjects, others * relations.sum(1, keepdim=True), relations], 1)
        lengths = torch.tensor([len(group) for group in groups])
        return torch.segment_reduce(each, "mean", lengths=lengths).to(device)

    def forward(self, pictures: Tensor, levels: Tensor, mirrored: bool = False) -> Cells:
        """`pictures` are denoised, and have the mean picture taken off.

        With `mirrored` it looks at their mirror images, and turns what it sees back: a second view of each.
        """
        level = self.level(levels)
        x = (pictures.flip(3) if mirrored else pictures) / (2 * SPREAD)
        x = self.fine(self.stem(x.contiguous(memory_format=torch.channels_last)), level)
        near = self.near(self.down(F.silu(x)), level)
        near = near.flip(3) if mirrored else near
        near = near + self.place(coordinates(near)).permute(2, 0, 1)
        far = near
        for block in self.far:
            far = block(far, level)
        objects = self.objects(self._cells(near)).float()
        related = self._pairs(self.ends(self._cells(far)), *near.shape[2:])
        return Cells(objects[..., 0] - 4, self.coder.log_softmax(objects[..., 1:]), related)

    def _cells(self, maps: Tensor) -> Tensor:
        cells = maps.flatten(2).mT
        if not self.training:
            return cells
        kept = torch.rand(len(cells), 1, cells.shape[2]) >= self.dropout  # on the CPU, where it is seeded
        return cells * (kept / (1 - self.dropout)).to(cells, non_blocking=True)

    def _pairs(self, ends: Tensor, height: int, width: int) -> Tensor:
        """The log-odds add what the two cells show to a term for how far apart they lie."""
        directions = F.normalize(ends.unflatten(2, (2, self.relations, RANK)), dim=4)
        subjects, others = directions.permute(2, 0, 3, 1, 4)
        down, across = (torch.arange(1 - side, side, device=ends.device) for side in (height, width))
        steps = torch.cartesian_prod(down, across).float()
        table = self.offsets(torch.cat([steps / 4, (steps / 1.5).tanh()], 1)).float()
        table = MOST_FOR_OFFSET * F.softsign(table)
        # The table's row for a pair is the difference of its two cells' numbers, counted from the middle.
        numbers = (down[height - 1 :, None] * len(across) + across[width - 1 :]).flatten()
        apart = F.embedding(numbers[:, None] - numbers + len(table) // 2, table).permute(2, 0, 1)
        return (MOST_FOR_LOOKS * subjects @ others.mT + apart.contiguous()).sigmoid()

    def _split(self, conditions: Tensor) -> tuple[Tensor, ...]:
        return conditions.split([self.coder.width, self.coder.width, self.relations], 2)

    def _masses_and_chances(self, cells: Cells, conditions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The log masses (N, K) of the subject and the object, and each relation's chance between them."""
        subject, other, _ = self._split(conditions)
        first, second = (wanted @ cells.named.mT + cells.mass[:, None] for wanted in (subject, other))
        chances = (first.softmax(2)[:, None] @ cells.related * second.softmax(2)[:, None]).sum(3).mT
        return first.logsumexp(2), second.logsumexp(2), chances + LEAST_CHANCE

    def energies(self, cells: Cells, conditions: Tensor) -> Tensor:
        """(N, K), for each picture's K conditions. It is near 0 for a relation that shows once."""
        relation = self._split(conditions)[2]
        subject, other, chances = self._masses_and_chances(cells, conditions)
        return -subject - (relation * (other[..., None] + chances.log())).sum(2)

    def surprise(self, cells: Cells, conditions: Tensor) -> Tensor:
        """Minus the log-likelihood of each caption's pair, as a draw from all the pairs in its relation.

        So every false twin of the caption counts against it, and none has to be made up.
        """
        subject, other, relation = self._split(conditions)
        with_anything = torch.cat([conditions, torch.zeros_like(conditions)], 1)
        first, second, chances = self._masses_and_chances(cells, with_anything)
        stated, usual = (relation * chances.log()).sum(2).unbind(1)
        things = first[:, 0] - first[:, 1] + second[:, 0] - second[:, 1]
        # The likelihood fixes chances only up to a factor. The pull raises true pairs to 1.
        pull = ANCHOR * (usual - math.log(MOST_CHANCE)).square()
        of_pairs = (usual - stated - things + pull) * relation.sum((1, 2))
        return of_pairs.mean() + mixture_loss(cells.mass, cells.named, torch.cat([subject, other], 1))
