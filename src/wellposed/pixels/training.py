"""From a data set to a saved `pixels` model."""

from dataclasses import replace

from wellposed.core.datasets import vocabulary_for
from wellposed.core.learning import hold_out, load_sets, score_and_save
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Trainer, seeded
from wellposed.io.files import PathLike
from wellposed.io.images import working_size
from wellposed.pixels import learning
from wellposed.pixels.embedding import encoder_for
from wellposed.pixels.engine import Engine
from wellposed.pixels.model import PixelModel
from wellposed.pixels.presets import Preset, choose_preset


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
    words = vocabulary_for(data, vocabulary)
    device = training.cluster.device
    sets, record = load_sets([data], words)
    chosen = replace(choose_preset(preset), augment=True) if augment else choose_preset(preset)
    size = working_size(*sets[0].size, chosen.side)
    encoder = encoder_for(embedding, text_encoder, device)
    pictures, held_out = hold_out(sets.pop(), size)
    with seeded(training.seed, "weights"):
        live = Engine(words, size, chosen, embedding, encoder).to(device)
        average = Engine(words, size, chosen, embedding, encoder).to(device)
    model = PixelModel(average, holistic=holistic)

    def learn(trainer: Trainer) -> None:
        samples = training.folder / "samples"
        model.info = learning.learn(average, live, pictures, held_out, holistic, trainer, samples)

    def save(_: None) -> None:
        score_and_save(model, held_out[: 4 * chosen.review_size], training, record)

    settings = {**record, **model.settings(), "vocabulary": words.to_json()}
    training.run(settings, [learning.stage_for(average)], learn, save)
