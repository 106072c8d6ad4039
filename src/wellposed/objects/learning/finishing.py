"""What is settled once the networks are trained, and the pictures that show how training goes."""

import logging
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

from wellposed.core.datasets import Dataset
from wellposed.io.images import grid, write_png
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import to_float, to_image
from wellposed.objects.engine import Engine, Reading
from wellposed.objects.learning.corpus import Corpus

log = logging.getLogger("wellposed")


def settle(engine: Engine, corpus: Corpus, held_out: Dataset) -> None:
    """Bring the vocabulary and the relations into line with what the data showed."""
    words = engine.vocabulary
    for index, name in enumerate(words.relations):
        if index not in corpus.facts[:, 3]:
            if words.tallest_stack != 1 or name not in words.stacking:
                log.warning("No caption states %r, so the model will never find it true.", name)
            engine.relations.silence(index)
    engine.vocabulary = without_false_declarations(words, _read(engine, held_out))


@torch.no_grad()
def _read(engine: Engine, data: Dataset) -> list[Reading]:
    batches = torch.from_numpy(data.pictures).split(16)
    return [reading for batch in batches for reading in engine.read(to_float(batch.to(engine.device)))]


@torch.no_grad()
def preview(engine: Engine, held_out: Dataset, path: Path) -> None:
    shown = held_out[:8]
    redrawn = [
        engine.draw(r.objects) if len(r.objects.boxes) else engine.background for r in _read(engine, shown)
    ]
    rows = [
        ("held-out pictures", [Image.fromarray(picture) for picture in shown.pictures]),
        ("redrawn from the objects read", [to_image(picture) for picture in redrawn]),
    ]
    write_png(path, grid(rows))


def without_false_declarations(vocabulary: Vocabulary, readings: list[Reading]) -> Vocabulary:
    """Drop declared opposites and stacking that the learned relations plainly contradict.

    They would otherwise refuse possible descriptions, and reword others wrongly.
    """
    tables = [(reading.odds > 0).cpu() for reading in readings]
    forth, back = (
        torch.cat(
            [
                (table.transpose(0, 1) if flip else table)[~torch.eye(len(table), dtype=torch.bool)]
                for table in tables
            ]
        )
        for flip in (False, True)
    )

    def mostly(cases: torch.Tensor, outcome: torch.Tensor) -> bool:
        return int(cases.sum()) >= 30 and float(outcome[cases].float().mean()) > 0.6

    index, opposites = list(vocabulary.relations).index, []
    for pair in vocabulary.opposites:
        first, second = map(index, pair)
        if mostly(forth[:, first] | back[:, second], forth[:, first] != back[:, second]):
            log.warning("In this data, %r and %r are not opposites. The model follows the data.", *pair)
        else:
            opposites.append(pair)
    kept, stacking = {name for pair in opposites for name in pair}, vocabulary.stacking_indices
    others = [index(name) for name in vocabulary.opposite if name not in vocabulary.stacking]
    if not kept >= {*vocabulary.stacking} or mostly(forth[:, stacking].any(1), forth[:, others].any(1)):
        log.warning(
            "In this data, %s are not stacking. The model follows the data.",
            " and ".join(vocabulary.stacking),
        )
        return replace(vocabulary, opposites=tuple(opposites), stacking=(), tallest_stack=None)
    return replace(vocabulary, opposites=tuple(opposites))
