"""From data sets to a saved `objects` model."""

from collections.abc import Sequence

from wellposed.core.datasets import vocabulary_for
from wellposed.core.learning import hold_out, load_sets, score_and_save
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Trainer, seeded
from wellposed.io.files import PathLike
from wellposed.objects.engine import Engine
from wellposed.objects.learning import finishing, recipe
from wellposed.objects.learning.corpus import Corpus
from wellposed.objects.model import ObjectModel


def train_objects(
    data: PathLike,
    training: Training,
    *,
    vocabulary: PathLike | None = None,
    also_read: Sequence[PathLike] = (),
) -> None:
    """The model draws pictures like those of `data`. The sets in `also_read` only teach it to read."""
    words = vocabulary_for(data, vocabulary)
    device = training.cluster.device
    sets, record = load_sets([data, *also_read], words)
    with seeded(training.seed, "weights"):
        engine = Engine(words, sets[0].size).to(device)
    sets[0], held_out = hold_out(sets[0], engine.frame)
    corpus = Corpus([part.at_size(engine.frame) for part in sets], words, device)
    sets.clear()  # so that the pictures are in memory once

    def preview(stage: str) -> None:
        if training.cluster.leads:
            finishing.preview(engine, held_out, training.folder / "samples" / f"{stage}.png")

    def learn(trainer: Trainer) -> None:
        recipe.learn(engine, corpus, trainer, preview)

    def save(_: None) -> None:
        finishing.settle(engine, corpus, held_out)
        score_and_save(ObjectModel(engine), held_out, training, record)

    training.run({**record, "vocabulary": words.to_json()}, recipe.stages_for(corpus), learn, save)
