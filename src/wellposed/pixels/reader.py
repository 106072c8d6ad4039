"""The reader that gives a pixel model's verdicts. It shares no weights with the energies or a judge."""

import math
from collections.abc import Sequence
from itertools import batched

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from wellposed.core.datasets import Dataset
from wellposed.core.scene import Finding, Scene, SeenObject
from wellposed.fitting.trainer import Stage, Trainer
from wellposed.io.images import resized, working_size
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import from_image, jitter_colors
from wellposed.pixels.annealed.examples import Examples, caption_loss
from wellposed.pixels.annealed.relations import Cells, Relations

LARGEST_SIDE = 64  # the pairs of cells grow with its fourth power
FILTERS = 32
AT_ONCE = 16
MOST_STEPS = 3000
MOST_BATCH = 128
CANDIDATES = 16  # cells
LEAST_MASS = 0.1  # a whole object has about 1
SURE = 0.5  # the probability from which an attribute's value holds


class CellReader(nn.Module):
    """Its scenes hold the cells of most mass, so an object may be in one more than once.

    That does no harm to what a pixel model may be asked: things that could be one object stand in a relation,
    and none holds between two cells of one object.
    """

    def __init__(self, vocabulary: Vocabulary, size: tuple[int, int]) -> None:
        """`size` is that of the model's pictures."""
        super().__init__()
        self.vocabulary = vocabulary
        self.size = min(size, working_size(*size, LARGEST_SIDE))
        self.network = Relations(vocabulary, FILTERS, dropout=0.1)

    @torch.no_grad()
    def read(self, images: Sequence[Image.Image]) -> list[Scene]:
        scenes: list[Scene] = []
        for batch in batched(images, AT_ONCE):
            pictures = torch.stack([from_image(resized(image, self.size)) for image in batch])
            cells = self.network(*_inputs(pictures.to(self.network.stem.weight.device)))
            scenes += (self._scene(Cells(*parts)) for parts in zip(*(part.cpu() for part in cells)))
        return scenes

    def _scene(self, cells: Cells) -> Scene:
        """`cells` are one picture's. The objects have no places, since no verdict needs them."""
        words = self.vocabulary
        masses, chosen = cells.mass.exp().topk(min(CANDIDATES, len(cells.mass)))
        chosen = chosen[masses > LEAST_MASS]
        values = [(attribute, value) for attribute, names in words.attributes.items() for value in names]
        objects = []
        for named in cells.named[chosen].tolist():
            findings = {value: Finding(math.exp(log) > SURE, -log) for value, log in zip(values, named)}
            objects.append(SeenObject({}, 0, 0, (0, 0, 0, 0), findings))
        odds = cells.related[:, chosen][:, :, chosen].logit(1e-6)
        return Scene(tuple(objects), dict(zip(words.relations, odds.numpy())))


def _inputs(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """The pictures without their mean colour, and a noise level that says nothing."""
    return pictures - pictures.mean((2, 3), keepdim=True), pictures.new_ones(len(pictures))


def reading_stage(energy_steps: int) -> Stage:
    """The reader needs fewer steps than the energies."""
    return Stage("read", min(MOST_STEPS, math.ceil(energy_steps / 3)), 4e-3, decay=0.05, cost=4)


def learn_to_read(reader: CellReader, data: Dataset, energy_batch: int, trainer: Trainer) -> None:
    examples = Examples(data.at_size(reader.size), reader.network)

    def loss() -> Tensor:
        pictures, conditions = examples.draw(min(MOST_BATCH, 2 * energy_batch), examples.generator())
        varied = jitter_colors(_softened(pictures), 0.5)
        return caption_loss(reader.network, *_inputs(varied), conditions)

    trainer.fit("read", reader.requires_grad_(), loss)
    reader.requires_grad_(False)


def _softened(pictures: Tensor) -> Tensor:
    """Drawn pictures are softer than true ones."""
    blurred = F.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
    return pictures.lerp(blurred, torch.rand(len(pictures), 1, 1, 1).square().to(pictures, non_blocking=True))
