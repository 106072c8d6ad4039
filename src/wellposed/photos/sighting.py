"""Learns how far the detectors can be trusted on presence and on colour, from pictures with boxes."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as surprise

from wellposed.core.boxes import area, centre, overlap, shared_area, size
from wellposed.photos.captions import Miner
from wellposed.photos.coco import Photo
from wellposed.photos.colors import COLORS, ColorHead
from wellposed.photos.features import Batch
from wellposed.photos.nouns import COCO, SYNONYMS, Search
from wellposed.photos.presence import PresenceHead, Proposals, best_of
from wellposed.photos.reader import PhotoReader

FOUND = 0.35  # the overlap at which a proposal has found a boxed thing
SMALLEST_SUBJECT = 48  # pixels on the longer side of the thing that a close-up is made of
CLOSE_UP_SIDES = (128, 128, 192, 256)
FEWEST_FOUND = 20
BATCH = 1024
IGNORED = -1.0

type Table = dict[str, Tensor]


def views(photo: Photo) -> Iterator[tuple[Image.Image, Photo]]:
    """The picture, and a small close-up of one thing in it, which is how generators frame theirs."""
    image = photo.open()
    yield image, photo
    sides = torch.tensor(image.size)
    subjects = [
        (noun, box)
        for noun, boxes in photo.boxes.items()
        for box in boxes
        if (size(box) * sides).max() >= SMALLEST_SUBJECT
    ]
    if not subjects:
        return
    chance = random.Random(photo.path.name)
    _, box = chance.choice([subject for subject in subjects if subject[0] != "person"] or subjects)
    side = min(float((size(box) * sides).max()) * chance.uniform(0.9, 2.0), *image.size)
    middle = centre(box) * sides + side * torch.tensor([chance.uniform(-0.25, 0.25) for _ in range(2)])
    corner = (middle - side / 2).clamp(min=0).minimum(sides - side)
    window = torch.cat([corner, corner + side])
    small = chance.choice(CLOSE_UP_SIDES)
    left, top, right, bottom = window.round().int().tolist()
    close_up = image.crop((left, top, right, bottom)).resize((small, small), Image.Resampling.BICUBIC)
    yield close_up, _cropped(photo, window / sides.repeat(2))


def _cropped(photo: Photo, window: Tensor) -> Photo:
    cropped = replace(photo, boxes={}, unsure=set(photo.unsure))
    for noun, boxes in photo.boxes.items():
        inside = ((boxes - window[:2].repeat(2)) / size(window).repeat(2)).clamp(0, 1)
        seen = shared_area(boxes, window) / area(boxes)
        is_kept = (seen > 0.4) | (area(inside) > 0.25)
        if is_kept.any():
            cropped.boxes[noun] = inside[is_kept]
        if ((seen > 0) & ~is_kept).any():
            cropped.unsure.add(noun)
    return cropped


def study(photo: Photo, number: int, nouns: Sequence[str], reader: PhotoReader, miner: Miner) -> list[Table]:
    """Every noun's proposals with their truth, both without DETR and with it, and the captions' colours."""
    classes = [SYNONYMS.get(noun, noun) for noun in nouns]
    alone = [Search(noun) for noun in nouns]
    together = [Search(noun, (name,) if name in COCO else ()) for noun, name in zip(nouns, classes)]
    tables = []
    for index, (image, view) in enumerate(views(photo), 2 * number):
        batch = Batch.of(reader.features([image]))
        tables.append(_colors(batch, miner.colors(view)))
        for searches in (alone, together):
            found = reader.proposals(batch, searches)
            is_known = torch.tensor([bool(search.classes) for search in searches])[found.noun]
            table = {
                "clues": found.clues,
                "noun": found.noun,
                "group": index * len(nouns) + found.noun,
                "truth": _truth(found, batch.boxes[0], view, nouns),
                "is_absent": torch.tensor([view.lacks(noun) for noun in nouns])[found.noun],
                "asked_detr": is_known,
            }
            tables.append(table if searches is alone else {key: table[key][is_known] for key in table})
    return tables


def _colors(batch: Batch, colored: Sequence[tuple[str, Tensor, str]]) -> Table:
    boxes = []
    colors = []
    for _, box, color in colored:
        best, index = overlap(box, batch.boxes[0]).max(0)
        if best > 0.5:
            boxes.append(int(batch.things[0, index]))
            colors.append(COLORS.index(color))
    return {"color_clues": batch.colors[0, boxes], "color": torch.tensor(colors, dtype=torch.long)}


def _truth(found: Proposals, boxes: Tensor, photo: Photo, nouns: Sequence[str]) -> Tensor:
    """1 for the first proposal to find each boxed thing."""
    truth = torch.tensor([IGNORED if noun in photo.unsure else 0.0 for noun in nouns])[found.noun]
    for noun, wanted in photo.boxes.items():
        rows = (found.noun == nouns.index(noun)).nonzero()[:, 0]
        overlaps = overlap(boxes[found.box[rows]][:, None], wanted)
        # Close fits choose first, so that a loose box does not take a thing from its own box.
        for least in (0.5, FOUND):
            for place, row in enumerate(rows.tolist()):
                best, which = overlaps[place].max(0)
                if best > least:
                    truth[row] = 1
                    overlaps[:, which] = 0
                    overlaps[place] = 0
    return truth


def joined(tables: Sequence[Table]) -> Table:
    keys = {key for table in tables for key in table}
    return {key: torch.cat([table[key] for table in tables if key in table]) for key in keys}


class PresenceLessons:
    def __init__(self, table: Table, is_taught: Tensor) -> None:
        is_used = is_taught & (table["truth"] != IGNORED)
        self.clues = table["clues"][is_used]
        self.truth = table["truth"][is_used]
        is_absent = is_taught & table["is_absent"]
        self.absent_clues = table["clues"][is_absent]
        self.absent_group = table["group"][is_absent]
        self.true = (self.truth == 1).nonzero()[:, 0]
        self.false = (self.truth == 0).nonzero()[:, 0]

    @property
    def are_enough(self) -> bool:
        return min(len(self.true), len(self.false)) >= FEWEST_FOUND

    def loss(self, head: PresenceHead) -> Tensor:
        """True proposals are rare, so they are drawn more often, and then weighed by their true share."""
        loss = torch.zeros(())
        for rows, draws in ((self.true, BATCH // 4), (self.false, BATCH)):
            drawn = rows[torch.randint(len(rows), (draws,))]
            loss = loss + surprise(head(self.clues[drawn]), self.truth[drawn]) * len(rows) / len(self.true)
        return loss

    def lift(self, odds_of: Callable[[Tensor], Tensor], false_alarms: float) -> float:
        """With this lift, that share of the nouns that a picture lacks are found in it."""
        if len(self.absent_group.unique()) * false_alarms < 1:
            return 0.0  # too few to tell
        best = best_of(odds_of(self.absent_clues).detach(), self.absent_group)
        rising = best[best.isfinite()].sort().values
        return max(0.0, -float(rising[int((1 - false_alarms) * len(rising))]))


def color_loss(head: ColorHead, table: Table) -> Tensor:
    """The prior keeps a few examples from pulling far, and common colours from being favoured."""
    surprises = -head(table["color_clues"]).gather(1, table["color"][:, None])
    prior = 4 * head.bias.square().sum() + 0.2 * (head.weight - ColorHead().weight.detach()).square().sum()
    return (surprises.sum() + prior) / (len(surprises) + 1)
