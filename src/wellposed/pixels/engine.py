"""What a pixel model asks of its networks, however they were trained."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn

from wellposed.language.description import Description
from wellposed.language.variations import clauses
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels.presets import AnnealedPreset, Preset

REFERENCES = 12

type Energy = Callable[[Tensor, float], Tensor]
type Watcher = Callable[[Tensor], None]


class Engine(nn.Module, ABC):
    """Pictures are (N, 3, H, W) in [0, 1], and `noises` yields standard normal tensors of that shape.

    Conditions come with an `owner`, in rising order, which gives for each the picture that it is about.
    """

    preset: Preset | AnnealedPreset
    references: Tensor  # the conditions of some training captions

    def __init__(self, vocabulary: Vocabulary, size: tuple[int, int], condition_width: int) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.size = size
        self.register_buffer("references", torch.zeros(REFERENCES, condition_width))

    @property
    def device(self) -> torch.device:
        return self.references.device

    def conditions(self, descriptions: Sequence[Description], holistic: bool) -> tuple[Tensor, Tensor]:
        """One condition for each clause, or for each whole description; and their owner (M,)."""
        groups = [[description] if holistic else clauses(description) for description in descriptions]
        owner = torch.tensor([index for index, group in enumerate(groups) for _ in group], device=self.device)
        return self.embed([part for group in groups for part in group]), owner

    @abstractmethod
    def settings(self) -> dict[str, object]:
        """What a saved config holds of it."""

    @abstractmethod
    def pictures_at_once(self, conditions: int) -> int:
        """How many pictures to sample together, if each has so many conditions."""

    @abstractmethod
    def embed(self, descriptions: Sequence[Description]) -> Tensor:
        """One condition for each whole description: Enc(r) in Eq. 4 of Liu et al. (2021)."""

    @abstractmethod
    def score(self, pictures: Tensor, conditions: Tensor, owner: Tensor) -> Tensor:
        """E(x | Enc(r)) of Eq. 4: the energy (M,) of picture `owner[m]` under condition m."""

    @abstractmethod
    def generate(
        self, conditions: Tensor, owner: Tensor, noises: Iterator[Tensor], on_step: Watcher | None = None
    ) -> Tensor:
        """Generation as in Section 3.4: Langevin steps from noise."""

    @abstractmethod
    def redraw(
        self, pictures: Tensor, attempt: int, conditions: Tensor, owner: Tensor, noises: Iterator[Tensor]
    ) -> Tensor:
        """Editing as in Section 3.4: Langevin steps from the pictures. Each later try begins farther off."""
