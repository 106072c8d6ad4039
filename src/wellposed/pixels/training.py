"""From a data set to a saved `pixels` model."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from PIL import Image

from wellposed.core.datasets import Dataset, load_dataset, vocabulary_for
from wellposed.core.learning import hold_out, origins_of, record_of, require_enough, score_and_save
from wellposed.core.relation_model import RelationModel
from wellposed.errors import InputError
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io.files import PathLike
from wellposed.io.images import working_size
from wellposed.io.locating import locate
from wellposed.language.labels import directed_only
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels.abilities import learnable, same_words
from wellposed.pixels.annealed import learning as annealed
from wellposed.pixels.annealed.engine import AnnealedEngine
from wellposed.pixels.contrastive import learning as contrastive
from wellposed.pixels.contrastive.embedding import encoder_for
from wellposed.pixels.contrastive.engine import ContrastiveEngine
from wellposed.pixels.model import UNCHECKED, PixelModel
from wellposed.pixels.presets import AnnealedPreset, Preset, choose_preset

log = logging.getLogger("wellposed")


class Lesson(NamedTuple):
    """How a model gets its energies."""

    model: PixelModel
    stage: Stage
    learn: Callable[[Trainer], dict[str, Any]]  # returns what the model's record says of it


def train_pixels(
    find_checker: Callable[[Vocabulary, str], RelationModel | None],
    data: PathLike,
    training: Training,
    *,
    vocabulary: PathLike | None = None,
    preset: str | Preset | AnnealedPreset = "small",
    embedding: str | None = None,
    text_encoder: PathLike | None = None,
    holistic: bool = False,
    augment: bool = False,
    start: PathLike | None = None,
    minutes: float | None = None,
) -> None:
    """docs/pixels.md has the options."""
    device = training.cluster.device
    earlier = None if start is None else PixelModel.from_pretrained(locate(start)[0], str(device))
    chosen = choose_preset(preset)
    if isinstance(chosen, Preset) and (start is not None or minutes is not None):
        raise InputError("For the pixel engine, --start and --minutes go with --preset annealed.")
    if isinstance(chosen, AnnealedPreset) and (embedding or text_encoder or holistic or augment):
        raise InputError(
            "--embedding, --text-encoder, --holistic and --augment are not for --preset annealed."
        )
    training = training.within(minutes)
    words, everything = _learnable_part(data, vocabulary, training)
    if earlier and not same_words(earlier.vocabulary, words):
        raise InputError(f"{start} and {data} do not have the same attributes and relations.")
    record = record_of([everything], words)
    if earlier:
        record["started_from"] = earlier.info
    size = earlier.size if earlier else working_size(*everything.size, chosen.side)
    pictures, held_out = hold_out(everything, size)

    if isinstance(chosen, AnnealedPreset):
        lesson = _annealed_lesson(words, pictures, chosen, earlier, training)
    else:
        chosen = replace(chosen, augment=chosen.augment or augment)
        kind = embedding or "attributes"
        encoder = encoder_for(kind, text_encoder, device)
        with seeded(training.seed, "weights"):
            live = ContrastiveEngine(words, size, chosen, kind, encoder).to(device)
            average = ContrastiveEngine(words, size, chosen, kind, encoder).to(device)
        folder = training.folder / "samples"
        fit = partial(contrastive.learn, average, live, pictures, held_out, holistic, samples=folder)
        lesson = Lesson(PixelModel(average, holistic=holistic), contrastive.stage_for(average), fit)
    model = lesson.model

    def learn(trainer: Trainer) -> None:
        model.info = lesson.learn(trainer)

    def save(_: None) -> None:
        model.info["origins"] = origins_of([data])
        model.learn_domain(pictures.pictures)
        checker = find_checker(words, str(device))
        if checker is not None and checker.domain.includes(Image.fromarray(held_out.pictures[0])):
            model.checker = checker
        else:
            model.info["held_out"] = {"pictures": len(held_out)}  # in place of scores
            log.warning("Its pictures are %s.", UNCHECKED)
        score_and_save(model, held_out[: 4 * chosen.review_size], training, record)

    settings = {**record, **model.settings(), "vocabulary": words.to_json()}
    training.run(settings, [lesson.stage], learn, save)


def _annealed_lesson(
    words: Vocabulary, data: Dataset, preset: AnnealedPreset, earlier: PixelModel | None, training: Training
) -> Lesson:
    with seeded(training.seed, "weights"):
        engine = AnnealedEngine(words, data.size, preset).to(training.cluster.device)
    if earlier:
        try:
            engine.load_state_dict(earlier.engine.state_dict())
        except RuntimeError:
            raise InputError("--start needs a model of the annealed preset, with the same sizes.") from None
    return Lesson(PixelModel(engine), annealed.stage_for(preset), partial(annealed.learn, engine, data))


def _learnable_part(
    source: PathLike, vocabulary: PathLike | None, training: Training
) -> tuple[Vocabulary, Dataset]:
    """A picture whose caption names nothing, such as "no cubes", is left out."""
    all_words = vocabulary_for(source, vocabulary)
    words = directed_only(all_words)
    if not words.relations:
        raise InputError("The pixel engine needs a relation between two things whose order matters.")
    left_out = [name for name in all_words.relations if name not in words.relations]
    if left_out and training.cluster.leads:
        log.warning("The pixel engine leaves out these relations: %s.", ", ".join(left_out))
    data = load_dataset(source, all_words)
    captions = [learnable(caption, words) for caption in data.descriptions]
    kept = [index for index, caption in enumerate(captions) if caption.objects]
    pictures = data.pictures if len(kept) == len(data) else data.pictures[kept]  # a copy may not fit
    usable = Dataset(pictures, [captions[index] for index in kept])
    require_enough(usable, source)
    return words, usable
