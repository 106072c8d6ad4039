"""From a data set to a saved `pixels` model."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from wellposed.core.datasets import Dataset, load_dataset, vocabulary_for
from wellposed.core.learning import hold_out, origins_of, record_of, require_enough, score_and_save
from wellposed.errors import InputError
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Trainer, seeded
from wellposed.io.files import PathLike
from wellposed.io.images import working_size
from wellposed.io.locating import locate
from wellposed.language.labels import directed_only
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels.abilities import learnable
from wellposed.pixels.annealed import learning as annealed
from wellposed.pixels.annealed.engine import AnnealedEngine
from wellposed.pixels.contrastive import learning as contrastive
from wellposed.pixels.contrastive.embedding import encoder_for
from wellposed.pixels.contrastive.engine import ContrastiveEngine
from wellposed.pixels.model import PixelModel
from wellposed.pixels.presets import AnnealedPreset, Preset, choose_preset
from wellposed.pixels.reader import learn_to_read, reading_stage

log = logging.getLogger("wellposed")


def train_pixels(
    data: PathLike,
    training: Training,
    *,
    vocabulary: PathLike | None = None,
    preset: str | Preset | AnnealedPreset = "small",
    embedding: str = "attributes",
    text_encoder: PathLike | None = None,
    holistic: bool = False,
    augment: bool = False,
    start: PathLike | None = None,
) -> None:
    """docs/pixels.md has the options."""
    chosen = choose_preset(preset)
    if isinstance(chosen, AnnealedPreset):
        if embedding != "attributes" or text_encoder or holistic or augment:
            raise InputError(
                "The annealed preset takes no --embedding, --text-encoder, --holistic or --augment."
            )
    elif start is not None:
        raise InputError("Of the pixel engine's presets, only annealed takes --start.")
    elif augment:
        chosen = replace(chosen, augment=True)
    all_words = vocabulary_for(data, vocabulary)
    words = directed_only(all_words)
    if not words.relations:
        raise InputError("The pixel engine needs a relation between two things whose order matters.")
    left_out = [name for name in all_words.relations if name not in words.relations]
    if left_out and training.cluster.leads:
        log.warning("The pixel engine leaves out these relations: %s.", ", ".join(left_out))

    pictures = _learnable_part(load_dataset(data, all_words), words)
    require_enough(pictures, data)
    record = record_of([pictures], words)
    size = working_size(*pictures.size, chosen.side)
    everything = pictures  # the reader takes them at its own size
    pictures, held_out = hold_out(pictures, size)

    device = training.cluster.device
    if isinstance(chosen, AnnealedPreset):
        with seeded(training.seed, "weights"):
            engine = AnnealedEngine(words, size, chosen).to(device)
        if start is not None:
            record["start"] = _take_weights(engine, start)
        model = PixelModel(engine)
        stage = annealed.stage_for(chosen)
        learn_energies = partial(annealed.learn, engine, pictures)
    else:
        encoder = encoder_for(embedding, text_encoder, device)
        with seeded(training.seed, "weights"):
            live = ContrastiveEngine(words, size, chosen, embedding, encoder).to(device)
            average = ContrastiveEngine(words, size, chosen, embedding, encoder).to(device)
        model = PixelModel(average, holistic=holistic)
        stage = contrastive.stage_for(average)
        samples = training.folder / "samples"
        learn_energies = partial(
            contrastive.learn, average, live, pictures, held_out, holistic, samples=samples
        )

    def learn(trainer: Trainer) -> None:
        model.info = learn_energies(trainer)
        model.checker = learn_to_read(everything[: len(pictures)], words, chosen.batch, trainer)

    def save(_: None) -> None:
        model.info["origins"] = origins_of([data])
        model.learn_domain(pictures.pictures)
        score_and_save(model, held_out[: 4 * chosen.review_size], training, record)

    settings = {**record, **model.settings(), "vocabulary": words.to_json()}
    reading = reading_stage(stage.steps)
    training.run(settings, [stage, reading], learn, save)


def _take_weights(engine: AnnealedEngine, start: PathLike) -> dict[str, Any]:
    """Returns the record of the training that made them."""
    earlier = PixelModel.from_pretrained(locate(start)[0], str(engine.device))
    shapes = [{name: value.shape for name, value in e.state_dict().items()} for e in (engine, earlier.engine)]
    if shapes[0] != shapes[1] or earlier.vocabulary.to_json() != engine.vocabulary.to_json():
        raise InputError(f"{start} must be of the annealed preset, with the same words and sizes.")
    engine.load_state_dict(earlier.engine.state_dict())
    return earlier.info


def _learnable_part(data: Dataset, vocabulary: Vocabulary) -> Dataset:
    """A picture whose caption names nothing, such as "no cubes", is left out."""
    captions = [learnable(caption, vocabulary) for caption in data.descriptions]
    kept = [index for index, caption in enumerate(captions) if caption.objects]
    pictures = data.pictures if len(kept) == len(data) else data.pictures[kept]  # a copy may not fit
    return Dataset(pictures, [captions[index] for index in kept])
