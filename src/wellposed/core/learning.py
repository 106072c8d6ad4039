"""What the trainings of both relation engines share: their data, and their scores on held-out pictures."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

from PIL import Image

from wellposed.core.datasets import Dataset, load_dataset
from wellposed.core.relation_model import RelationModel
from wellposed.errors import InputError
from wellposed.fitting.runs import Training
from wellposed.io.files import PathLike, read_json
from wellposed.io.images import grid, write_png
from wellposed.language.description import Description
from wellposed.language.variations import affirmed
from wellposed.language.vocabulary import Vocabulary

FEWEST_PICTURES = 20
MOST_HELD_OUT = 500
SHOWN = 6  # captions in the sheet of samples, and pictures of each
# The verdicts on a word.
LEARNED = "learned"
NOT_LEARNED = "not learned"
UNSURE = "unsure"


def load_sets(sources: Sequence[PathLike], vocabulary: Vocabulary) -> tuple[list[Dataset], dict[str, Any]]:
    """The data sets, and the record of them that a run and its model keep."""
    sets = [load_dataset(source, vocabulary) for source in sources]
    require_enough(sets[0], sources[0])
    return sets, record_of(sets, vocabulary)


def require_enough(data: Dataset, source: PathLike) -> None:
    if len(data) < FEWEST_PICTURES:
        raise InputError(
            f"{source} has {len(data)} pictures. Training needs {FEWEST_PICTURES}, and thousands to do well."
        )


def record_of(sets: Sequence[Dataset], vocabulary: Vocabulary) -> dict[str, Any]:
    return {"pictures": [len(part) for part in sets], "data": [part.fingerprint(vocabulary) for part in sets]}


def origins_of(sources: Sequence[PathLike]) -> list[dict[str, Any]]:
    """The settings of `wellposed data`, for those of the sets that it rendered."""
    folders = [path if path.is_dir() else path.parent for path in map(Path, sources)]
    files = [folder / "dataset.json" for folder in folders]
    origins = []
    for file in filter(Path.is_file, files):
        with suppress(InputError):  # other tools write a dataset.json too, in forms of their own
            origins.append(read_json(file))
    return [origin for origin in origins if isinstance(origin, dict) and "world" in origin]


def hold_out(data: Dataset, size: tuple[int, int], wanted: int = 0) -> tuple[Dataset, Dataset]:
    """The pictures to learn from and the last 4%, at the given size. Up to 10% go to make up `wanted`."""
    data = data.at_size(size)
    held = min(MOST_HELD_OUT, max(2, len(data) // 25, min(wanted, len(data) // 10)))
    # A copy, so that the rest can be freed once the engine holds them.
    return data[:-held], Dataset(data.pictures[-held:].copy(), data.descriptions[-held:])


def score_and_save(
    model: RelationModel,
    held_out: Dataset,
    training: Training,
    record: dict[str, Any],
    words: dict[str, dict[str, Any]] | None = None,
) -> None:
    """Scores how many held-out captions the model finds true of their pictures, and of its first tries.

    A caption that it refuses counts as wrong. Each row of `words` gains its share drawn right.
    """
    captions = [affirmed(description) for description in held_out.descriptions]
    known = [index for index, caption in enumerate(captions) if _accepts(model.understand, caption)]
    pictures = [Image.fromarray(held_out.pictures[index]) for index in known]
    checks = model.check_each(pictures, [captions[index] for index in known])
    requests = [caption for caption in captions if _accepts(model.parse_drawable, caption)]
    rows = [
        (model.wording(request), [result.image for result in model.generate(request, SHOWN, retries=0)])
        for request in requests[:SHOWN]
    ]
    if rows:
        write_png(training.folder / "samples" / "generated.png", grid(rows))
    drawn = [result.ok for result in model.stream(requests, retries=0)] if requests else []
    scores: dict[str, Any] = {
        "pictures": len(held_out),
        "captions_read": sum(check.holds for check in checks) / len(captions),
        "captions_drawn": sum(drawn) / len(captions),
    }
    if words is not None:
        used = [words_in(request) for request in requests]
        for word, row in words.items():
            own = [is_right for is_right, names in zip(drawn, used) if word in names]
            row["drawn"] = fmean(own) if own else None
        scores["words"] = words
    model.info = {**training.record(record), "held_out": scores, **model.info}
    model.save_pretrained(training.folder)


def words_in(description: Description) -> set[str]:
    """The relations and the attributes' values that it speaks of."""
    facts = chain(description.facts, *(count.facts for count in description.counts))
    things = chain(description.objects, (count.thing for count in description.counts))
    values = {value for thing in things for _, value in (*thing.values, *thing.excluded)}
    return values | {fact.predicate for fact in facts}


def _accepts(require: Callable[[Description], object], caption: Description) -> bool:
    try:
        require(caption)
    except InputError:
        return False
    return True
