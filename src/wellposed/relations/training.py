"""`wellposed.train`: from a data set to a saved relation model."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image

from wellposed import storage
from wellposed.datasets import Dataset, load_dataset
from wellposed.errors import InputError
from wellposed.files import PathLike, claim_folder
from wellposed.images import grid, write_png
from wellposed.language.consistency import is_possible
from wellposed.language.vocabulary import Vocabulary
from wellposed.layers import to_float, to_image
from wellposed.relations.model import MOST_OBJECTS, RelationModel
from wellposed.relations.objects.engine import Engine, Reading
from wellposed.relations.objects.learning import recipe
from wellposed.relations.objects.learning.corpus import Corpus
from wellposed.relations.objects.matching import Matcher
from wellposed.training import FORMAT_VERSION, Trainer, require_effort, seeded

FEWEST_PICTURES = 20
log = logging.getLogger("wellposed")


def train(
    data: PathLike,
    out: PathLike,
    *,
    vocabulary: PathLike = "clevr",
    also_read: Sequence[PathLike] = (),
    seed: int = 0,
    effort: float = 1.0,
    device: str | None = None,
) -> RelationModel:
    """Train an `objects` model into the folder `out`, or resume the run that is there.

    The model draws pictures like those of `data`. The sets in `also_read` only teach it to read other looks.
    `effort` scales the number of steps.
    """
    require_effort(effort)
    words, folder, where = Vocabulary.load(vocabulary), Path(out), storage.choose_device(device)
    main, *others = (load_dataset(source, words) for source in (data, *also_read))
    if len(main) < FEWEST_PICTURES:
        raise InputError(
            f"{data} has {len(main)} pictures. Training needs {FEWEST_PICTURES}, and thousands to do well."
        )
    with seeded(seed, "weights"):
        engine = Engine(words, main.size).to(where)
    settings = {"pictures": [len(part) for part in (main, *others)], "seed": seed, "effort": effort}
    identity = {"data": [part.fingerprint() for part in (main, *others)], "vocabulary": words.to_json()}
    main, held = main.at_size(engine.frame), min(500, max(2, len(main) // 25))
    corpus = Corpus([main[:-held], *(part.at_size(engine.frame) for part in others)], where)
    held_out = Dataset(main.pictures[-held:].copy(), main.descriptions[-held:])
    del main, others
    claim_folder(folder, "run.json", {"format_version": FORMAT_VERSION, **settings, **identity})
    if (folder / "config.json").exists():
        return RelationModel.from_pretrained(folder, device)

    trainer = Trainer(folder / "checkpoints", recipe.stages_for(corpus), seed, effort)
    with trainer.progress:
        recipe.learn(
            engine,
            corpus,
            trainer,
            lambda stage: _preview(engine, held_out, folder / "samples" / f"{stage}.png"),
        )
    for index, name in enumerate(words.relations):
        if index not in corpus.facts[:, 3]:
            log.warning("No caption states %r, so the model will never find it true.", name)
            engine.relations.silence(index)
    readings = _read(engine, held_out)
    engine.vocabulary = without_false_declarations(words, readings)
    model = RelationModel(engine)
    model.info = {
        **settings,
        "held_out": _score(model, held_out, readings, folder / "samples" / "generated.png"),
    }
    model.save_pretrained(folder)
    shutil.rmtree(trainer.folder)
    return RelationModel.from_pretrained(folder, device)


@torch.no_grad()
def _read(engine: Engine, data: Dataset) -> list[Reading]:
    batches = torch.from_numpy(data.pictures).split(16)
    return [reading for batch in batches for reading in engine.read(to_float(batch.to(engine.device)))]


@torch.no_grad()
def _preview(engine: Engine, held_out: Dataset, path: Path) -> None:
    shown = held_out[:8]
    redrawn = [
        engine.draw(r.objects) if len(r.objects.boxes) else engine.background for r in _read(engine, shown)
    ]
    rows = [
        ("held-out pictures", [Image.fromarray(picture) for picture in shown.pictures]),
        ("redrawn from the objects read", [to_image(picture) for picture in redrawn]),
    ]
    write_png(path, grid(rows))


def _score(model: RelationModel, held_out: Dataset, readings: list[Reading], sheet: Path) -> dict[str, float]:
    """How many held-out captions the model finds true of their pictures, and of its first tries."""
    checks = [Matcher(r, model.vocabulary).check(d) for r, d in zip(readings, held_out.descriptions)]
    requests = [d for d in held_out.descriptions if is_possible(d, model.vocabulary, MOST_OBJECTS)]
    if requests:
        rows = [
            (model.vocabulary.text(d), [r.image for r in model.generate(d, 6, retries=0)])
            for d in requests[:6]
        ]
        write_png(sheet, grid(rows))
    return {
        "pictures": len(held_out),
        "captions_read": sum(map(bool, checks)) / len(checks),
        "captions_drawn": sum(result.ok for result in model.stream(requests, retries=0)) / len(checks),
    }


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
    others = [relation for relation in vocabulary.opposite if relation not in stacking]
    if not kept >= {*vocabulary.stacking} or mostly(forth[:, stacking].any(1), forth[:, others].any(1)):
        log.warning(
            "In this data, %s are not stacking. The model follows the data.",
            " and ".join(vocabulary.stacking),
        )
        return replace(vocabulary, opposites=tuple(opposites), stacking=(), tallest_stack=None)
    return replace(vocabulary, opposites=tuple(opposites))
