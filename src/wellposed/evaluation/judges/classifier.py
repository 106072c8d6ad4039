"""The paper's kind of judge: a classifier that says yes or no to a picture and one directed relation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.images import resized
from wellposed.language.description import Description
from wellposed.language.variations import clauses
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import AttributeCoder, conv, from_image, mlp

KIND = "classifier"
PLACES = 8  # the most that an answer looks at in one picture


class Classifier(nn.Module):
    """Each cell of the picture offers an object. The answer rests on the pair that best fits the question."""

    opposites: Tensor

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        relations = vocabulary.relations
        table = [[float(vocabulary.opposite.get(row) == column) for column in relations] for row in relations]
        self.register_buffer("opposites", torch.tensor(table), persistent=False)
        self.coder = AttributeCoder(vocabulary.counts)
        self.near = nn.Sequential(
            conv(3, 20, 2), conv(20, 40, 2), conv(40, 40), conv(40, 40, 1, 2), conv(40, 48)
        )
        self.objects = nn.Conv2d(48, 1 + self.coder.width, 1)
        self.far = nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), conv(48, 24), conv(24, 24, 1, 3))
        self.summary = mlp(48 + 24 + 2, 48, 6)
        self.pairs = mlp(2 * 8 + 4, 96, 96, len(vocabulary.relations))
        # Each is a gain and an offset: from a peak's mass, and from the best pair's fit, to log-odds.
        self.present = nn.Parameter(torch.tensor([1.0, 5.0]))
        self.answer = nn.Parameter(torch.ones(2))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each cell's log mass and attribute log-probabilities; and the best cells' objects and pairs."""
        near = self.near((pictures - 0.5).contiguous(memory_format=torch.channels_last))
        cells = self.objects(near)
        mass = cells[:, :1] - 5
        named = self.coder.log_softmax(cells[:, 1:].flatten(2).mT)
        peaks = (mass - 1e3 * (mass < F.max_pool2d(mass, 3, 1, 1))).flatten(1)
        strength, cell = peaks.topk(PLACES)
        picture = torch.arange(len(cell))[:, None]
        row = cell // near.shape[3]
        column = cell % near.shape[3]
        # A peak's place is the centre of the mass around it.
        ys, xs = (torch.arange(length, device=mass.device) for length in near.shape[2:])
        weight = mass.detach().clamp(-20, 20).exp()
        sums = F.avg_pool2d(torch.cat([weight, weight * xs, weight * ys[:, None]], 1), 3, 1, 1)
        sums = sums[picture, :, row, column]
        places = sums[..., 1:] / sums[..., :1] / 8 - 2
        looks = [near[picture, :, row, column], self.far(near)[picture, :, row // 2, column // 2], places]
        own = torch.cat([self.summary(torch.cat(looks, 2)), places], 2)[:, :, None].expand(-1, -1, PLACES, -1)
        offsets = 3 * (places[:, None] - places[:, :, None])
        pairs = self.pairs(torch.cat([own, own.transpose(1, 2), offsets, (2 * offsets).tanh()], 3))
        present = F.logsigmoid(self.present[0] * strength.clamp(min=-30) + self.present[1])
        return mass.flatten(1), named, torch.cat([present[..., None], named[picture, cell]], 2), pairs

    def ends(self, clauses: Sequence[Description]) -> Tensor:
        """The attributes (N, 2, A) of each clause's first and last object."""
        rows = [[self.vocabulary.indices(clause.objects[end]) for end in (0, -1)] for clause in clauses]
        return torch.tensor(rows, device=self.opposites.device)

    def _relations(self, clauses: Sequence[Description]) -> Tensor:
        """Each one's relation, or -1 for a lone object."""
        numbers = [self.vocabulary.relation_index[c.facts[0].predicate] if c.facts else -1 for c in clauses]
        return torch.tensor(numbers, device=self.opposites.device)

    def _fits(self, objects: Tensor, questions: Sequence[Description]) -> tuple[Tensor, Tensor]:
        """The log-probabilities that each place holds the subject, and each pair both objects."""
        ends = self.ends(questions)
        subject, other = (F.pad(self.coder.one_hot(ends), (1, 0), value=1.0) @ objects.mT).unbind(1)
        return subject, subject[:, :, None] + other[:, None] - 1e3 * torch.eye(PLACES, device=objects.device)

    def logits(self, objects: Tensor, pairs: Tensor, questions: Sequence[Description]) -> Tensor:
        """The log-odds of yes, for one clause a picture, or for any number about a single picture."""
        subject, both = self._fits(objects, questions)
        relation = self._relations(questions)
        related = pairs.expand(len(both), -1, -1, -1)[torch.arange(len(both)), :, :, relation]
        fit = torch.where(relation < 0, subject.amax(1), (both + F.logsigmoid(related)).amax((1, 2)))
        return self.answer[0] * fit + 3 * self.answer[1]

    def relation_loss(self, objects: Tensor, pairs: Tensor, true: Sequence[Description]) -> Tensor:
        """Of the pair that a caption names, its relation holds, the opposite does not, and others may not."""
        relation = self._relations(true)
        shares = self._fits(objects.detach(), true)[1].flatten(1).softmax(1)
        stated = F.one_hot(relation.clamp(min=0), pairs.shape[3]).float()
        weights = (0.1 + stated + stated @ self.opposites) * (relation >= 0)[:, None]
        logits = pairs.flatten(1, 2)
        errors = F.binary_cross_entropy_with_logits(
            logits, stated[:, None].expand_as(logits), reduction="none"
        )
        return (errors * shares[..., None] * weights[:, None]).sum() / len(true)


@dataclass(frozen=True)
class Opinion:
    """As in the paper, each relation of a description is asked about by itself."""

    classifier: Classifier
    objects: Tensor
    pairs: Tensor

    def _logits(self, description: Description) -> Tensor:
        return self.classifier.logits(self.objects[None], self.pairs[None], clauses(description))

    def accepts(self, description: Description) -> bool:
        return bool((self._logits(description) > 0).all())

    def doubt(self, description: Description) -> float:
        return float(F.softplus(-self._logits(description)).sum())


class ClassifierJudge:
    def __init__(self, folder: PathLike, config: dict[str, Any], device: torch.device) -> None:
        self.config = config
        self.device = device
        self.size = tuple(config["size"])
        self.vocabulary = Vocabulary.from_json(config["vocabulary"])
        self.classifier = Classifier(self.vocabulary).to(device)
        storage.load_weights(folder, self.classifier)

    def see(self, images: Sequence[Image.Image]) -> list[Opinion]:
        opinions = []
        for batch in batched(images, 32):
            pictures = torch.stack([from_image(resized(image, self.size)) for image in batch])
            *_, objects, pairs = self.classifier(pictures.to(self.device))
            opinions += [Opinion(self.classifier, *seen) for seen in zip(objects, pairs)]
        return opinions
