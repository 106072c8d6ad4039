"""The paper's networks, and sampling and scoring with them. Equations are those of Liu et al. (2021)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import batched

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.langevin import Step, langevin
from wellposed.io.storage import has_bfloat16
from wellposed.language.description import Description
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels.contrastive.embedding import Embedding, TextEncoder
from wellposed.pixels.contrastive.network import EnergyNetwork
from wellposed.pixels.engine import Energy, Engine, Watcher
from wellposed.pixels.presets import Preset

GRAIN = 4  # the size, in pixels, of the blotches in a chain's start
ACTIVATIONS = 2**23  # how many numbers of a first layer's output are computed at once, on a CPU
LEAST_ACTIVATIONS = 2**17  # counted for one condition, since a small network gains nothing from more at once
EMBEDDED_AT_ONCE = 256
KEPT = 0.6  # each further try at an edit starts from this share of the picture that the last one did


class ContrastiveEngine(Engine):
    preset: Preset
    moments: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        size: tuple[int, int],
        preset: Preset,
        kind: str = "attributes",
        encoder: TextEncoder | None = None,
    ) -> None:
        super().__init__(vocabulary, size, 3 * preset.embedding)
        self.preset = preset
        self.embedding = Embedding(vocabulary, kind, preset.embedding, encoder)
        self.network = EnergyNetwork(preset, 3 * preset.embedding)
        self.register_buffer("threshold", torch.zeros(()))  # unused, but the weights of format 1 hold it
        self.register_buffer("moments", torch.zeros(2, 3, size[1], size[0]))  # each pixel's mean and spread

    def settings(self) -> dict[str, object]:
        encoder = self.embedding.encoder
        return {
            "embedding": self.embedding.kind,
            "text_encoder": encoder.name if encoder else None,
            "preset": asdict(self.preset),
        }

    @property
    def at_once(self) -> int:
        """The conditions in one pass."""
        most = ACTIVATIONS if self.device.type == "cpu" else 8 * ACTIVATIONS
        each = max(self.preset.filters * self.preset.side**2, LEAST_ACTIVATIONS)
        return max(1, most // each)

    def pictures_at_once(self, conditions: int) -> int:
        return max(1, self.at_once // conditions)

    def prepare(self) -> None:
        self.network.prepare(torch.bfloat16 if has_bfloat16(self.device) else torch.float32)

    def starts(self, noise: Tensor) -> Tensor:
        """Where chains begin, given standard normal noise (N, 3, H, W)."""
        if not self.preset.start_grain:
            return (1 + (noise / 2**0.5).erf()) / 2  # uniform noise, as in the paper
        mean, spread = self.moments
        smooth = F.interpolate(F.avg_pool2d(noise, GRAIN) * GRAIN, noise.shape[2:], mode="bilinear")
        return (mean + self.preset.start_grain * spread * smooth).clamp(0, 1)

    def embed(self, descriptions: Sequence[Description]) -> Tensor:
        return torch.cat([self.embedding(some) for some in batched(descriptions, EMBEDDED_AT_ONCE)])

    def energy(self, conditions: Tensor, owner: Tensor) -> Energy:
        """The terms of E(x | R) = sum over k of E(x | Enc(r_k)), from Section 3.3.

        Each is divided by its picture's number of conditions, so that one step size suits any description.
        """
        styles = self.network.styles(conditions)
        counts = owner.bincount()[owner, None]
        has_one_each = len(owner) <= owner[-1] + 1
        shared = None if has_one_each else owner
        return lambda pictures, level: self.network(pictures, styles, shared) / counts

    @torch.no_grad()
    def descend(
        self,
        pictures: Tensor,
        conditions: Tensor,
        owner: Tensor,
        steps: Sequence[Step],
        noises: Iterable[Tensor],
        on_step: Watcher | None = None,
    ) -> Tensor:
        """Carries pictures (N, 3, H, W) in [0, 1] towards their conditions, by Eq. 2."""
        self.prepare()
        energy = self.energy(conditions, owner)
        return langevin(energy, pictures, steps, noises, bounded=True, on_step=on_step)

    def chain(self, length: int) -> list[Step]:
        return [Step(self.preset.sampling_size, self.preset.sampling_noise)] * length

    def generate(
        self, conditions: Tensor, owner: Tensor, noises: Iterator[Tensor], on_step: Watcher | None = None
    ) -> Tensor:
        starts = self.starts(next(noises))
        return self.descend(
            starts, conditions, owner, self.chain(self.preset.sampling_steps), noises, on_step
        )

    def redraw(
        self, pictures: Tensor, attempt: int, conditions: Tensor, owner: Tensor, noises: Iterator[Tensor]
    ) -> Tensor:
        starts = pictures.lerp(self.starts(next(noises)), 1 - KEPT**attempt)
        return self.descend(starts, conditions, owner, self.chain(self.preset.editing_steps), noises)

    @torch.no_grad()
    def score(self, pictures: Tensor, conditions: Tensor, owner: Tensor) -> Tensor:
        self.prepare()
        energies = []
        for some, whose in zip(conditions.split(self.at_once), owner.split(self.at_once)):
            used, place = whose.unique(return_inverse=True)
            energies.append(self.network(pictures[used], self.network.styles(some), place).sum(1))
        return torch.cat(energies)
