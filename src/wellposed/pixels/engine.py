"""A pixel model's networks, and sampling and scoring with them."""

from collections.abc import Callable, Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.core.langevin import Step, langevin
from wellposed.io.storage import has_bfloat16
from wellposed.language.description import Description
from wellposed.language.variations import clauses
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels.embedding import Embedding, TextEncoder
from wellposed.pixels.network import EnergyNetwork
from wellposed.pixels.presets import Preset

REFERENCES = 12
GRAIN = 4  # pixels
ACTIVATIONS = 2**23  # how many numbers of a first layer's output are computed at once, on a CPU


class Engine(nn.Module):
    references: Tensor
    threshold: Tensor
    moments: Tensor

    def __init__(
        self,
        vocabulary: Vocabulary,
        size: tuple[int, int],
        preset: Preset,
        kind: str = "attributes",
        encoder: TextEncoder | None = None,
    ) -> None:
        super().__init__()
        self.vocabulary, self.size, self.preset = vocabulary, size, preset
        self.embedding = Embedding(vocabulary, kind, preset.embedding, encoder)
        self.network = EnergyNetwork(preset, 3 * preset.embedding)
        # A picture's energy under some training captions is the level that its verdicts are measured from.
        self.register_buffer("references", torch.zeros(REFERENCES, 3 * preset.embedding))
        self.register_buffer("threshold", torch.zeros(()))
        self.register_buffer("moments", torch.zeros(2, 3, size[1], size[0]))  # each pixel's mean and spread

    @property
    def device(self) -> torch.device:
        return self.threshold.device

    @property
    def at_once(self) -> int:
        """The conditions in one pass."""
        most = ACTIVATIONS * (1 if self.device.type == "cpu" else 8)
        return max(1, min(most // (self.preset.filters * self.preset.side**2), most // 2**17))

    def prepare(self) -> None:
        self.network.prepare(torch.bfloat16 if has_bfloat16(self.device) else torch.float32)

    def starts(self, noise: Tensor) -> Tensor:
        """Where chains begin, given standard normal noise (N, 3, H, W)."""
        if not self.preset.start_grain:
            return (1 + (noise / 2**0.5).erf()) / 2
        smooth = F.interpolate(F.avg_pool2d(noise, GRAIN) * GRAIN, noise.shape[2:], mode="bilinear")
        return (self.moments[0] + self.preset.start_grain * self.moments[1] * smooth).clamp(0, 1)

    def conditions(self, descriptions: Sequence[Description], holistic: bool) -> tuple[Tensor, Tensor]:
        """One condition for each clause, or for each whole description; and whose (M,) each is."""
        pairs = [(i, part) for i, d in enumerate(descriptions) for part in ([d] if holistic else clauses(d))]
        owner = torch.tensor([index for index, _ in pairs], device=self.device)
        parts = [part for _, part in pairs]
        return torch.cat(
            [self.embedding(parts[first : first + 256]) for first in range(0, len(parts), 256)]
        ), owner

    def energy(self, conditions: Tensor, owner: Tensor) -> Callable[[Tensor, float], Tensor]:
        """The terms of pictures' summed energies, each divided by its picture's number of conditions."""
        styles, counts = self.network.styles(conditions), owner.bincount()[owner, None]
        shared = owner if len(owner) > owner[-1] + 1 else None
        return lambda pictures, level: self.network(pictures, styles, shared) / counts

    @torch.no_grad()
    def sample(
        self,
        pictures: Tensor,
        conditions: Tensor,
        owner: Tensor,
        steps: int,
        noises: Iterable[Tensor],
        on_step: Callable[[Tensor], None] | None = None,
    ) -> Tensor:
        """Carry pictures (N, 3, H, W) in [0, 1] towards their conditions."""
        self.prepare()
        chain = [Step(self.preset.sampling_size, self.preset.sampling_noise)] * steps
        return langevin(
            self.energy(conditions, owner), pictures, chain, noises, bounded=True, on_step=on_step
        )

    @torch.no_grad()
    def score(self, pictures: Tensor, conditions: Tensor, owner: Tensor) -> Tensor:
        """The energy (M,) of picture `owner[m]` under condition m."""
        self.prepare()
        energies = []
        for some, whose in zip(conditions.split(self.at_once), owner.split(self.at_once)):
            used, place = whose.unique(return_inverse=True)
            energies.append(self.network(pictures[used], self.network.styles(some), place).sum(1))
        return torch.cat(energies)

    def levels(self, pictures: Tensor) -> Tensor:
        """Each picture's mean energy under the reference captions."""
        owner = torch.arange(len(pictures), device=self.device).repeat_interleave(REFERENCES)
        return (
            self.score(pictures, self.references.repeat(len(pictures), 1), owner).view(-1, REFERENCES).mean(1)
        )
