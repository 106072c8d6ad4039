"""The rules that can be learned in the orchard, and the photos to learn them from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wellposed.worlds.orchard.make import sample_example
from wellposed.worlds.orchard.scenes import SEEN


@dataclass(frozen=True)
class OrchardRule:
    title: str
    description: str  # the rule in words
    flag: str  # the option of `data orchard` that makes it hold
    scene: str = "fruits on the tree"  # what all its photos show

    def photos(self, seed: int, kinds: Sequence[str] = SEEN, n: int = 12) -> list[np.ndarray]:
        """Pictures of each kind in turn, in which this rule holds. The other holds as often as usual."""
        return [sample_example(seed, index, kinds, **{self.flag: True})[1] for index in range(n)]


RULES = {
    "stalk": OrchardRule(
        "Fruit hangs by its stalk", "The fruit hangs from the branch by its stalk.", "attached"
    ),
    "shadow": OrchardRule("Shadows fall away from the sun", "The shadows fall away from the sun.", "shadows"),
}
