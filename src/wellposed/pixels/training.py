"""From a data set to a saved `pixels` model."""

import logging
from dataclasses import replace

from wellposed.core.datasets import Dataset, load_dataset, vocabulary_for
from wellposed.core.learning import hold_out, origins_of, record_of, require_enough, score_and_save
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Trainer, seeded
from wellposed.io.files import PathLike
from wellposed.io.images import working_size
from wellposed.language.labels import directed_only
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels import learning
from wellposed.pixels.abilities import learnable
from wellposed.pixels.embedding import encoder_for
from wellposed.pixels.engine import Engine
from wellposed.pixels.model import PixelModel
from wellposed.pixels.presets import Preset, choose_preset

log = logging.getLogger("wellposed")


def train_pixels(
    data: PathLike,
    training: Training,
    *,
    vocabulary: PathLike | None = None,
    preset: str | Preset = "small",
    embedding: str = "attributes",
    text_encoder: PathLike | None = None,
    holistic: bool = False,
    augment: bool = False,
) -> None:
    """docs/pixels.md has the options."""
    chosen = choose_preset(preset)
    if augment:
        chosen = replace(chosen, augment=True)
    all_words = vocabulary_for(data, vocabulary)
    words = directed_only(all_words)
    left_out = [name for name in all_words.relations if name not in words.relations]
    if left_out and training.cluster.leads:
        log.warning("The pixel engine leaves out these relations: %s.", ", ".join(left_out))

    pictures = _learnable_part(load_dataset(data, all_words), words)
    require_enough(pictures, data)
    record = record_of([pictures], words)
    size = working_size(*pictures.size, chosen.side)
    pictures, held_out = hold_out(pictures, size)

    device = training.cluster.device
    encoder = encoder_for(embedding, text_encoder, device)
    with seeded(training.seed, "weights"):
        live = Engine(words, size, chosen, embedding, encoder).to(device)
        average = Engine(words, size, chosen, embedding, encoder).to(device)
    model = PixelModel(average, holistic=holistic)

    def learn(trainer: Trainer) -> None:
        samples = training.folder / "samples"
        model.info = learning.learn(average, live, pictures, held_out, holistic, trainer, samples)

    def save(_: None) -> None:
        model.info["origins"] = origins_of([data])
        model.learn_domain(pictures.pictures)
        score_and_save(model, held_out[: 4 * chosen.review_size], training, record)

    settings = {**record, **model.settings(), "vocabulary": words.to_json()}
    training.run(settings, [learning.stage_for(average)], learn, save)


def _learnable_part(data: Dataset, vocabulary: Vocabulary) -> Dataset:
    """A picture whose caption names nothing, such as "no cubes", is left out."""
    captions = [learnable(caption, vocabulary) for caption in data.descriptions]
    kept = [index for index, caption in enumerate(captions) if caption.objects]
    pictures = data.pictures if len(kept) == len(data) else data.pictures[kept]  # a copy may not fit
    return Dataset(pictures, [captions[index] for index in kept])
