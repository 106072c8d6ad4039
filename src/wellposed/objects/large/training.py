"""`wellposed.train_painter`: from large pictures to a model that can paint at their size."""

import zlib
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from wellposed.errors import InputError
from wellposed.fitting.checkpoint import Run
from wellposed.fitting.modes import training_modes
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io.datasets import read_unlabelled
from wellposed.io.files import PathLike
from wellposed.io.images import grid, write_png
from wellposed.io.locating import locate
from wellposed.objects.large.album import Album, reduced_for
from wellposed.objects.large.lessons import Lessons
from wellposed.objects.large.painter import LargePainter
from wellposed.objects.model import ObjectModel

LARGEST = 512  # pictures in a folder are reduced to this side
STEPS = 12_000
RATE = 6e-3
# Objects in a batch, and pixels for each. A processor would take seconds over the first.
GPU_BATCH = (400, 768)
CPU_BATCH = (36, 256)
SHOWN = 4


@training_modes()
def train_painter(
    data: PathLike,
    out: PathLike,
    *,
    model: PathLike = "clevr",
    seed: int = 0,
    effort: float = 1.0,
    minutes: float | None = None,
    device: str | None = None,
) -> ObjectModel:
    """Save in `out` a copy of `model` that also paints pictures as large as those of `data`, and return it.

    If the model has a large painter of that size, training starts from it. Repeat the call to resume.

    Args:
        data: An npz or an imagefolder with the model's own camera and background. Captions are not used.
        out: The new model's folder.
        model: A model of the `objects` engine. It is not changed.
        seed: Decides the first weights and the batches.
        effort: Scales the number of steps.
        minutes: Trains for this long, in place of `effort`.
        device: By default, the fastest there is.

    Example:
        wellposed.make_data("clevr", "data-512", 400, test_size=0, size=512, samples=9)
        wellposed.train_painter("data-512", "my-large-model", model="my-model")
    """
    training = Training.at(out, seed, effort, device).within(minutes)
    where = training.cluster.device
    learner = ObjectModel.from_pretrained(locate(model)[0], str(where))
    pictures = read_unlabelled(Path(data), LARGEST)
    size = _size_of(pictures, learner)
    record = {"start": learner.fingerprint_at(learner.largest_size), "data": zlib.crc32(pictures.data)}
    if learner.large is None or learner.large.size != size:
        with seeded(seed, "weights"):
            learner.large = LargePainter(learner.vocabulary.counts, size).to(where)
    painter = learner.large.requires_grad_()

    def learn(trainer: Trainer) -> Run:
        lessons = Lessons(painter, Album(learner.engine, torch.from_numpy(pictures).to(where)))
        batch = CPU_BATCH if where.type == "cpu" else GPU_BATCH
        return trainer.fit("paint", lessons, partial(lessons.loss, *batch))

    def save(run: Run) -> None:
        learner.info["large_painter"] = {"pictures": len(pictures), "steps": run.step, "seed": seed}
        _preview(learner, pictures[:SHOWN], training.folder / "samples" / "paint.png")
        learner.save_pretrained(training.folder)

    training.run(record, [Stage("paint", STEPS, RATE, decay=0.01)], learn, save)
    return ObjectModel.from_pretrained(training.folder, device)


def _size_of(pictures: np.ndarray, model: ObjectModel) -> tuple[int, int]:
    """The pictures' width and height. Refuses those that the model could not learn from."""
    height, width = pictures.shape[1:3]
    own_width, own_height = model.size
    if width <= own_width or abs(height - own_height * width / own_width) > 2:
        raise InputError(
            f"The pictures are {width} x {height}. They must be larger than the model's own "
            f"{own_width} x {own_height}, with the same proportions. Render them with `data --size`."
        )
    first = reduced_for(model.engine, torch.from_numpy(pictures[:10]).to(model.device))
    if 2 * sum(map(model.engine.has_own_camera, first)) < len(first):
        raise InputError("These pictures do not have the background that the model draws.")
    return width, height


def _preview(model: ObjectModel, pictures: np.ndarray, path: Path) -> None:
    images = [Image.fromarray(picture) for picture in pictures]
    redrawn = [model.paint(reading.objects, model.largest_size) for reading in model.reader.readings(images)]
    write_png(path, grid([("training pictures", images), ("redrawn from the objects read", redrawn)]))
