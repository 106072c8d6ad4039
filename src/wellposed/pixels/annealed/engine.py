"""The annealed preset's networks, and sampling and scoring with them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import cycle

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from wellposed.core.langevin import annealed, langevin
from wellposed.language.description import Description
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels.annealed.denoiser import Denoiser
from wellposed.pixels.annealed.layers import quickly
from wellposed.pixels.annealed.relations import Cells, Relations
from wellposed.pixels.engine import Energy, Engine, Watcher
from wellposed.pixels.presets import AnnealedPreset

CLEAN = 0.01  # the level at which sampling ends, and at which a finished picture is scored
LAST_STEPS = 8
FARTHER = 1.5  # each further try at an edit starts from this many times more noise
SCORED_AT_ONCE = 4096


class AnnealedEngine(Engine):
    preset: AnnealedPreset
    mean: Tensor

    def __init__(self, vocabulary: Vocabulary, size: tuple[int, int], preset: AnnealedPreset) -> None:
        super().__init__(vocabulary, size, 2 * sum(vocabulary.counts) + len(vocabulary.relations))
        self.preset = preset
        self.denoiser = Denoiser(preset.filters)
        self.relations = Relations(vocabulary, preset.relation_filters, preset.dropout)
        self.register_buffer("mean", torch.zeros(3, size[1], size[0]))

    def settings(self) -> dict[str, object]:
        return {"annealed": asdict(self.preset)}

    def pictures_at_once(self, conditions: int) -> int:
        return 8 if self.device.type == "cpu" else 192  # a picture's conditions share one pass

    def embed(self, descriptions: Sequence[Description]) -> Tensor:
        return self.relations.embed(descriptions)

    def _see(self, noisy: Tensor, level: float, mirrored: bool = False) -> tuple[Tensor, Cells]:
        """The denoised pictures, and what they show. Both kinds of picture have the mean taken off.

        The relations see only what the denoiser makes of a picture. So their gradient passes through it,
        and keeps to changes that a true picture could show.
        """
        levels = noisy.new_full(noisy.shape[:1], level)
        with quickly(self.device):
            denoised = self.denoiser(noisy, levels)
            return denoised, self.relations(denoised, levels, mirrored)

    def _terms(self, cells: Cells, conditions: Tensor) -> Tensor:
        return F.softplus(self.relations.energies(cells, conditions) + self.preset.enough)

    @torch.no_grad()
    def score(self, pictures: Tensor, conditions: Tensor, owner: Tensor) -> Tensor:
        """The shared energy is left out, as it is the same for every description."""
        groups = conditions.split(owner.bincount(minlength=len(pictures)).tolist())
        size = self.pictures_at_once(1)
        energies = []
        for first in range(0, len(pictures), size):
            _, cells = self._see(pictures[first : first + size] - self.mean, CLEAN)
            padded, stated = _padded(groups[first : first + size])
            terms = [self._terms(cells, some) for some in padded.split(SCORED_AT_ONCE, 1)]
            energies.append(torch.cat(terms, 1)[stated])
        return torch.cat(energies)

    def energy(self, conditions: Tensor, owner: Tensor) -> Energy:
        """E(x | R) of Section 3.3 in Liu et al. (2021), with the shared part counted once."""
        preset = self.preset
        padded, stated = _padded(conditions.split(owner.bincount().tolist()))
        views = cycle([False, True] if preset.mirror else [False])

        def limited(gradient: Tensor, level: float) -> Tensor:
            excess = torch.linalg.vector_norm(gradient, dim=(1, 2, 3), keepdim=True) * (level / preset.limit)
            return gradient / excess.clamp(min=1)

        def energy(pictures: Tensor, level: float) -> Tensor:
            noisy = pictures - self.mean
            noisy.register_hook(lambda gradient: limited(gradient, level))
            denoised, cells = self._see(noisy, level, next(views))
            # This has the shared energy's gradient, though not its value.
            shared = (pictures - self.mean - denoised.detach()).square().sum((1, 2, 3)) / (2 * level**2)
            relations = (self._terms(cells, padded) * stated).sum(1)
            return shared + preset.weight * (relations + preset.crowding * cells.mass.logsumexp(1))

        return energy

    def generate(
        self, conditions: Tensor, owner: Tensor, noises: Iterator[Tensor], on_step: Watcher | None = None
    ) -> Tensor:
        return self._anneal(self.mean, self.preset.highest, self.energy(conditions, owner), noises, on_step)

    def redraw(
        self, pictures: Tensor, attempt: int, conditions: Tensor, owner: Tensor, noises: Iterator[Tensor]
    ) -> Tensor:
        level = min(self.preset.highest, self.preset.editing_level * FARTHER ** min(attempt, 100))
        return self._anneal(pictures, level, self.energy(conditions, owner), noises)

    def _anneal(
        self,
        pictures: Tensor,
        level: float,
        energy: Energy,
        noises: Iterator[Tensor],
        on_step: Watcher | None = None,
    ) -> Tensor:
        """Adds noise of that level, and takes it off again by Eq. 2."""
        preset = self.preset
        deciding = annealed(level, preset.lowest, preset.sampling_steps, preset.pull)[:-1]
        steps = deciding + annealed(preset.lowest, CLEAN, LAST_STEPS, 0.5)
        return langevin(energy, pictures + level * next(noises), steps, noises, on_step=on_step).clamp(0, 1)


def _padded(groups: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Each picture's conditions (N, K, width), and which of them are no padding (N, K)."""
    stated = [group.new_ones(len(group), dtype=torch.bool) for group in groups]
    return pad_sequence(list(groups), batch_first=True), pad_sequence(stated, batch_first=True)
