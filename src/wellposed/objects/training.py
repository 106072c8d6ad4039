"""From data sets to a saved `objects` model."""

from collections.abc import Sequence
from typing import Any

from wellposed.core.datasets import vocabulary_for
from wellposed.core.learning import hold_out, load_sets, origins_of, score_and_save
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Trainer, seeded
from wellposed.io.files import PathLike, listed
from wellposed.io.locating import locate
from wellposed.language.labels import directed, directed_only
from wellposed.objects.engine import Engine
from wellposed.objects.learning import finishing, recipe, starting
from wellposed.objects.learning.corpus import Corpus, Sightings, stated_in
from wellposed.objects.model import ObjectModel


def train_objects(
    data: PathLike,
    training: Training,
    *,
    vocabulary: PathLike | None = None,
    also_read: Sequence[PathLike] = (),
    start: PathLike | None = None,
) -> None:
    """The model draws pictures like those of `data`. The sets in `also_read` only teach it to read.

    With `start`, it reads and paints as that model does, and learns only arrangements.
    """
    device = training.cluster.device
    earlier = None if start is None else ObjectModel.from_pretrained(locate(start)[0], str(device))
    words = vocabulary_for(data, vocabulary)
    sources = [data, *listed(also_read)]
    sets, record = load_sets(sources, words)
    stated = stated_in(description for part in sets for description in part.descriptions)
    if stated and stated <= {*directed(words)}:  # as in the paper's files, which know no others
        words = directed_only(words)
    with seeded(training.seed, "weights"):
        engine = Engine(words, sets[0].size if earlier is None else earlier.size).to(device)
    info: dict[str, Any] = {"origins": origins_of(sources)}
    left = None
    if earlier is not None:
        left = starting.take_over(engine, earlier.engine)
        record["start"] = earlier.fingerprint
        info["started_from"] = earlier.info
    sets[0], held_out = hold_out(sets[0], engine.frame)
    corpus = Corpus([part.at_size(engine.frame) for part in sets], words, device)
    sets.clear()  # so that the pictures are in memory once

    def preview(stage: str) -> None:
        if training.cluster.leads:
            finishing.preview(engine, held_out, training.folder / "samples" / f"{stage}.png")

    def learn(trainer: Trainer) -> Sightings:
        return recipe.learn(engine, corpus, trainer, preview)

    def save(seen: Sightings) -> None:
        networks = recipe.arrangement_networks(engine)
        anew = networks if left is None else left
        if "space" in anew:
            finishing.calibrate(engine, held_out)
        finishing.settle(engine, corpus, seen, held_out, [name for key in anew for name in networks[key][1]])
        model = ObjectModel(engine, info)
        model.learn_domain(corpus.pictures.numpy())
        score_and_save(model, held_out, training, record)

    stages = recipe.stages_for(engine, corpus, left)
    training.run({**record, "vocabulary": words.to_json()}, stages, learn, save)
