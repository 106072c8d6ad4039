"""Where a noun may be, and the odds that it is there.

The detectors' boxes are taken surest first, each putting aside those that cover the same thing. A small
network then weighs the evidence for each, and what it shares with the boxes before it.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wellposed.core.boxes import area, shared_area
from wellposed.photos.features import REGIONS, Batch

MOST_PROPOSALS = 24  # of one noun in one picture
FEWEST_PROPOSALS = 3  # however faint, so that false descriptions have an order too
FAINT = 0.08
SAME_THING = 0.5  # the overlap at which two boxes of one noun are taken for one thing
SAME_TO_DETR = 0.7  # DETR seldom boxes a thing twice, so its close boxes are more often two things
NOTHING = -9.0  # the logit where a detector has no box
PLAIN_THRESHOLD = math.log(0.1 / 0.9)  # OWL-ViT's and OWLv2's customary one
OPEN_CLUES = 10
CLUES = 15
OWN_LOGIT = 0  # places among the clues
COVERED = 8


class Proposals(NamedTuple):
    """One entry for each box that is proposed for a noun."""

    picture: Tensor
    noun: Tensor
    rank: Tensor
    box: Tensor  # among the picture's boxes
    region: Tensor  # the open-vocabulary detector's best view of the same thing
    clues: Tensor  # (N, CLUES); the first OPEN_CLUES need no DETR


def propose(batch: Batch, logits: Tensor, chances: Tensor | None) -> Proposals:
    """`logits` is (pictures, nouns, REGIONS), and `chances` is DETR's (pictures, nouns, QUERIES)."""
    pictures, nouns, _ = logits.shape
    picture = torch.arange(pictures).repeat_interleave(nouns)
    noun = torch.arange(nouns).repeat(pictures)
    logits = logits.flatten(0, 1)
    chances = torch.zeros(len(logits), 0) if chances is None else chances.flatten(0, 1)
    # DETR's boxes fit better, so a fairly sure one of them goes before any other.
    priority = torch.cat([0.6 * (logits + 1).sigmoid(), chances.where(chances > 0, -1)], 1)
    boxes = batch.boxes[:, : priority.shape[1]]
    areas = area(boxes)
    # For each box, the most that an earlier proposal overlaps it, covers of it, and is covered by it.
    crowding = torch.zeros(len(logits), 3, priority.shape[1])
    rows = torch.arange(len(logits))
    found = []
    for rank in range(MOST_PROPOSALS):
        best, box = priority[rows].max(1)
        goes_on = best > (0 if rank < FEWEST_PROPOSALS else FAINT)
        rows = rows[goes_on]
        box = box[goes_on]
        if not len(rows):
            break
        at = picture[rows]
        own_area = areas[at, box][:, None]
        shared = shared_area(boxes[at, box][:, None], boxes[at])
        overlaps = shared / (own_area + areas[at] - shared)
        region, seen = _open_clues(logits[rows], batch.terms[at, :, 2], overlaps[:, :REGIONS])
        setting = [own_area.log() / 2 + 2, torch.full_like(own_area, rank == 0), crowding[rows, :, box]]
        second = _detr_clues(batch, at, chances[rows], overlaps[:, REGIONS:])
        clues = torch.cat([seen, *setting, second], 1)
        found.append(Proposals(at, noun[rows], torch.full_like(rows, rank), box, region, clues))

        limit = torch.full_like(overlaps, SAME_THING)
        limit[box >= REGIONS, REGIONS:] = SAME_TO_DETR
        priority[rows] = priority[rows].masked_fill(overlaps > limit, -1)
        priority[rows, box] = -1
        crowding[rows] = crowding[rows].maximum(
            torch.stack([overlaps, shared / areas[at], shared / own_area], 1)
        )
    return Proposals(*map(torch.cat, zip(*found)))


def _open_clues(logits: Tensor, rivals: Tensor, overlaps: Tensor) -> tuple[Tensor, Tensor]:
    """The best region, and its logit against the threshold, other nouns, other boxes and the background."""
    # A region that covers the box less well speaks less for it.
    discounted = logits - 10 * (SAME_THING - overlaps).clamp(min=0)
    own, region = discounted.max(1)
    own = own.clamp(min=NOTHING)
    rival = rivals.where(overlaps > SAME_THING, NOTHING).amax(1)
    clues = [
        own - PLAIN_THRESHOLD,
        (own - rival).clamp(-5, 0),
        own - logits.amax(1),
        discounted.logsumexp(1).clamp(min=NOTHING) - own,
        logits.mean(1) / 2 + 3,
    ]
    return region, torch.stack(clues, 1)


def _detr_clues(batch: Batch, at: Tensor, chances: Tensor, overlaps: Tensor) -> Tensor:
    """DETR's chance here, summed here, and anywhere; the lead of another class; and its closest box."""
    if batch.chances is None or not chances.numel():
        return torch.zeros(len(at), CLUES - OPEN_CLUES)
    is_same = overlaps > SAME_THING
    own, query = (chances * is_same).max(1)
    clues = [
        own.logit(1e-4) / 3,
        (chances * is_same).sum(1).clamp(min=1e-4).log() / 3,
        chances.amax(1).logit(1e-4) / 3,
        batch.chances[at, query].amax(1) * is_same.any(1) - own,
        overlaps.amax(1),
    ]
    return torch.stack(clues, 1)


class PresenceHead(nn.Module):
    """The odds that a proposal is a further thing of its noun, were every noun asked of every picture.

    It is never told the noun, so it serves nouns that it was not taught. It starts as a plain threshold.
    """

    lift: Tensor

    def __init__(self, clues: int, width: int = 32) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(clues, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU())
        self.correction = nn.Linear(width, 1)
        nn.init.zeros_(self.correction.weight)
        nn.init.zeros_(self.correction.bias)
        # A noun that someone names is likelier than one from a list. This is added to its best box's odds.
        self.lift = nn.Buffer(torch.zeros(()))
        self.clues = clues

    def forward(self, clues: Tensor) -> Tensor:
        # Until it is taught otherwise, a box that lies within an earlier one is a part of that thing.
        start = clues[:, OWN_LOGIT] - 4 * clues[:, COVERED].square()
        return start + self.correction(self.hidden(clues[:, : self.clues]))[:, 0]


def lifted(odds: Tensor, group: Tensor, first: float, further: float) -> Tensor:
    """A group is one noun in one picture. Its best gets the lift `first`, and the rest `further`."""
    return odds + torch.where(odds == best_of(odds, group)[group], first, min(first, further))


def best_of(odds: Tensor, group: Tensor) -> Tensor:
    return torch.full((int(group.max()) + 1,), -math.inf).scatter_reduce(0, group, odds, "amax")
