"""`wellposed.train`: from a data set to a saved relation model, on either engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image

from wellposed import storage
from wellposed.cluster import Cluster
from wellposed.datasets import Dataset, load_dataset, vocabulary_for
from wellposed.errors import InputError
from wellposed.files import PathLike
from wellposed.images import grid, write_png
from wellposed.language.consistency import is_possible
from wellposed.language.variations import affirmed
from wellposed.language.vocabulary import Vocabulary
from wellposed.relations.model import MOST_OBJECTS, RelationModel
from wellposed.relations.objects import engine as objects
from wellposed.relations.objects.learning import finishing, recipe
from wellposed.relations.objects.learning.corpus import Corpus
from wellposed.relations.objects.model import ObjectModel
from wellposed.relations.pixels import engine as pixels
from wellposed.relations.pixels import learning
from wellposed.relations.pixels.embedding import encoder_for
from wellposed.relations.pixels.model import PixelModel
from wellposed.relations.pixels.presets import Preset, choose_preset
from wellposed.training import Stage, Trainer, begin_run, finish_run, require_effort, seeded

FEWEST_PICTURES = 20


def train(
    data: PathLike,
    out: PathLike,
    *,
    engine: str = "objects",
    vocabulary: PathLike | None = None,
    also_read: Sequence[PathLike] = (),
    preset: str | Preset | None = None,
    embedding: str | None = None,
    text_encoder: PathLike | None = None,
    holistic: bool = False,
    augment: bool = False,
    seed: int = 0,
    effort: float = 1.0,
    device: str | None = None,
) -> RelationModel:
    """Train a model into the folder `out`, or resume the run that is there. `effort` scales the steps.

    An `objects` model draws pictures like those of `data`; the sets in `also_read` only teach it to read.
    `preset`, `embedding`, `text_encoder`, `holistic` and `augment` are for `pixels`: see docs/pixels.md.
    """
    require_effort(effort)
    for_pixels = {"preset": preset, "embedding": embedding, "text-encoder": text_encoder}
    misplaced: dict[str, dict[str, object]] = {
        "objects": {**for_pixels, "holistic": holistic, "augment": augment},
        "pixels": {"also-read": also_read},
    }
    if engine not in misplaced:
        raise InputError(f"The engine must be objects or pixels, not {engine!r}.")
    if names := [name for name, value in misplaced[engine].items() if value]:
        raise InputError(f"--{names[0]} is not for the {engine} engine.")
    words, cluster = vocabulary_for(data, vocabulary), Cluster(storage.choose_device(device))
    sets = [load_dataset(source, words) for source in (data, *also_read)]
    if len(sets[0]) < FEWEST_PICTURES:
        raise InputError(
            f"{data} has {len(sets[0])} pictures. Training needs {FEWEST_PICTURES}, and thousands to do well."
        )
    settings = {"pictures": [len(part) for part in sets], "seed": seed, "effort": effort}
    job = _Job(Path(out), words, settings | {"data": [part.fingerprint() for part in sets]}, cluster)
    if engine == "objects":
        _train_objects(job, sets)
    else:
        chosen = choose_preset(preset or "small")
        chosen = replace(chosen, augment=True) if augment else chosen
        _train_pixels(job, sets.pop(), chosen, embedding or "attributes", text_encoder, holistic)
    return RelationModel.from_pretrained(out, device)


@dataclass(frozen=True)
class _Job:
    folder: Path
    words: Vocabulary
    settings: dict[str, Any]
    cluster: Cluster

    def begin(self, stages: list[Stage], **more: Any) -> Trainer | None:
        """None if the folder holds the finished model."""
        if not begin_run(
            self.folder, {**self.settings, **more, "vocabulary": self.words.to_json()}, self.cluster
        ):
            return None
        return Trainer(
            self.folder / "checkpoints", stages, self.settings["seed"], self.settings["effort"], self.cluster
        )

    def save(self, model: RelationModel, held_out: Dataset) -> None:
        scores = _score(model, held_out, self.folder / "samples" / "generated.png")
        model.info = {**self.settings, "held_out": scores, **model.info}
        model.save_pretrained(self.folder)


def _split(data: Dataset, size: tuple[int, int]) -> tuple[Dataset, Dataset]:
    data, held = data.at_size(size), min(500, max(2, len(data) // 25))
    return data[:-held], Dataset(data.pictures[-held:].copy(), data.descriptions[-held:])


def _train_objects(job: _Job, sets: list[Dataset]) -> None:
    """Empties `sets`, so that the pictures are held in memory once."""
    with seeded(job.settings["seed"], "weights"):
        engine = objects.Engine(job.words, sets[0].size).to(job.cluster.device)
    sets[0], held_out = _split(sets[0], engine.frame)
    corpus = Corpus([part.at_size(engine.frame) for part in sets], job.cluster.device)
    sets.clear()
    if (trainer := job.begin(recipe.stages_for(corpus))) is None:
        return

    def preview(stage: str) -> None:
        if job.cluster.leads:
            finishing.preview(engine, held_out, job.folder / "samples" / f"{stage}.png")

    def save() -> None:
        finishing.settle(engine, corpus, held_out)
        job.save(ObjectModel(engine), held_out)

    with trainer.progress:
        recipe.learn(engine, corpus, trainer, preview)
    finish_run(trainer, save)


def _train_pixels(
    job: _Job, data: Dataset, preset: Preset, embedding: str, text_encoder: PathLike | None, holistic: bool
) -> None:
    size, encoder = (
        objects.working_size(*data.size, preset.side),
        encoder_for(embedding, text_encoder, job.cluster.device),
    )
    data, held_out = _split(data, size)
    with seeded(job.settings["seed"], "weights"):
        live, engine = (
            pixels.Engine(job.words, size, preset, embedding, encoder).to(job.cluster.device)
            for _ in range(2)
        )
    model = PixelModel(engine, holistic=holistic)
    if (trainer := job.begin([learning.stage_for(engine)], **model._settings())) is None:
        return
    with trainer.progress:
        model.info = learning.learn(engine, live, data, held_out, holistic, trainer, job.folder / "samples")
    finish_run(trainer, lambda: job.save(model, held_out[: 4 * preset.review_size]))


def _score(model: RelationModel, held_out: Dataset, sheet: Path) -> dict[str, float]:
    """How many held-out captions the model finds true of their pictures, and of its first tries."""
    captions = [affirmed(description) for description in held_out.descriptions]
    checks = model._check([Image.fromarray(picture) for picture in held_out.pictures], captions)
    requests = [d for d in captions if is_possible(d, model.vocabulary, MOST_OBJECTS)]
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
