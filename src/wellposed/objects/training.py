"""From data sets to a saved `objects` model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wellposed.core.datasets import DRAFT_FILE, vocabulary_for
from wellposed.core.learning import hold_out, load_sets, origins_of, score_and_save
from wellposed.errors import InputError
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Trainer, seeded
from wellposed.io.files import PathLike, listed, read_json, write_json
from wellposed.io.images import working_size
from wellposed.io.locating import locate
from wellposed.language.drafting import Draft
from wellposed.language.labels import directed, directed_only
from wellposed.language.vocabulary import Vocabulary
from wellposed.objects.engine import Engine
from wellposed.objects.learning import cutting, finishing, recipe, starting
from wellposed.objects.learning.corpus import Corpus, Sightings, stated_in
from wellposed.objects.model import ObjectModel

log = logging.getLogger("wellposed")
MARKED = 300  # held-out pictures, which give each word of a small vocabulary enough cases
OCTAVES = {"captions": 1, "cutouts": 3}  # of the finder, by what it learns from


def train_objects(
    data: PathLike,
    training: Training,
    *,
    vocabulary: PathLike | None = None,
    also_read: Sequence[PathLike] = (),
    start: PathLike | None = None,
    find_by: str | None = None,
) -> None:
    """The model draws pictures like those of `data`. The sets in `also_read` only teach it to read.

    With `start`, it reads and paints as that model does, and learns only arrangements. `find_by` is
    "captions" or "cutouts", which by default the pictures decide.
    """
    if find_by is not None and (find_by not in OCTAVES or start is not None):
        raise InputError(f"--find-by must be {' or '.join(OCTAVES)}, and cannot be given with --start.")
    device = training.cluster.device
    earlier = None if start is None else ObjectModel.from_pretrained(locate(start)[0], str(device))
    words = vocabulary_for(data, vocabulary, None if earlier is None else earlier.vocabulary)
    draft = words if vocabulary is None and isinstance(words, Draft) else None
    sources = [data, *listed(also_read)]
    sets, record = load_sets(sources, words)
    stated = stated_in(description for part in sets for description in part.descriptions)
    if stated and stated <= {*directed(words)}:  # as in the paper's files, which know no others
        words = directed_only(words)
    size = sets[0].size if earlier is None else earlier.size
    is_first = recipe.is_first_recipe(training.folder)
    sets[0], held_out = hold_out(sets[0], working_size(*size), 0 if is_first else MARKED)
    corpus = Corpus([part.at_size(held_out.size) for part in sets], words, device)
    sets.clear()  # so that the pictures are in memory once
    info: dict[str, Any] = {"origins": origins_of(sources)}
    if not is_first:
        record["recipe"] = recipe.RECIPE
    if find_by is not None:
        record["find_by"] = find_by
    left = None
    with seeded(training.seed, "weights"):
        if earlier is None:
            engine = _new_engine(words, size, corpus, "captions" if is_first else find_by)
        else:
            engine = Engine(words, size, earlier.engine.finder.octaves).to(device)
            left = starting.take_over(engine, earlier.engine)
            record["start"] = earlier.fingerprint
            info["started_from"] = earlier.info

    def preview(stage: str) -> None:
        if training.cluster.leads:
            finishing.preview(engine, held_out, training.folder / "samples" / f"{stage}.png")

    def learn(trainer: Trainer) -> Sightings:
        if draft is not None:
            training.cluster.once(lambda: _save_draft(draft, training.folder))
        return recipe.learn(engine, corpus, trainer, preview)

    def save(seen: Sightings) -> None:
        networks = recipe.arrangement_networks(engine)
        anew = networks if left is None else left
        if "space" in anew:
            finishing.calibrate(engine, held_out)
        learned = [name for key in anew for name in networks[key][1]]
        marks = finishing.settle(engine, corpus, seen, held_out, learned)
        model = ObjectModel(engine, info)
        model.learn_domain(corpus.pictures.numpy())
        score_and_save(model, held_out, training, record, marks)

    stages = recipe.stages_for(engine, corpus, left)
    if is_first:
        stages = [replace(stage, steps=recipe.FIRST_STEPS[stage.name]) for stage in stages]
    training.run({**record, "vocabulary": words.to_json()}, stages, learn, save)


def _save_draft(draft: Vocabulary, folder: Path) -> None:
    path = folder / DRAFT_FILE
    advice = f"train into a new folder with --vocabulary {path}"
    if not path.exists():
        write_json(path, draft.to_json())
        log.warning("To correct the draft, edit its file, and %s", advice)
    elif read_json(path) != draft.to_json():
        raise InputError(f"This run was begun before its draft was changed. To use the changes, {advice}")


def _new_engine(words: Vocabulary, size: tuple[int, int], corpus: Corpus, find_by: str | None) -> Engine:
    background = cutting.background_of(corpus)
    if find_by is None:
        find_by = "cutouts" if cutting.suits_cutting(corpus, background) else "captions"
    elif find_by == "cutouts" and not cutting.pieces_of(corpus, background, cutting.SAMPLED):
        raise InputError("Nothing in these pictures stands clear of one background. Use --find-by captions.")
    engine = Engine(words, size, OCTAVES[find_by]).to(corpus.device)
    engine.background.copy_(background)
    return engine
