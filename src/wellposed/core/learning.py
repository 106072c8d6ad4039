"""What the trainings of both relation engines share: their data, and their scores on held-out pictures."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from wellposed.core.datasets import Dataset, load_dataset
from wellposed.core.relation_model import MOST_OBJECTS, RelationModel
from wellposed.errors import InputError
from wellposed.fitting.runs import Training
from wellposed.io.files import PathLike
from wellposed.io.images import grid, write_png
from wellposed.language.consistency import is_possible
from wellposed.language.variations import affirmed
from wellposed.language.vocabulary import Vocabulary

FEWEST_PICTURES = 20
MOST_HELD_OUT = 500


def load_sets(sources: Sequence[PathLike], vocabulary: Vocabulary) -> tuple[list[Dataset], dict[str, Any]]:
    """The data sets, and the record of them that a run and its model keep."""
    sets = [load_dataset(source, vocabulary) for source in sources]
    if len(sets[0]) < FEWEST_PICTURES:
        raise InputError(
            f"{sources[0]} has {len(sets[0])} pictures. "
            f"Training needs {FEWEST_PICTURES}, and thousands to do well."
        )
    record = {
        "pictures": [len(part) for part in sets],
        "data": [part.fingerprint(vocabulary) for part in sets],
    }
    return sets, record


def hold_out(data: Dataset, size: tuple[int, int]) -> tuple[Dataset, Dataset]:
    """The pictures to learn from and the last 4%, at the given size."""
    data = data.at_size(size)
    held = min(MOST_HELD_OUT, max(2, len(data) // 25))
    # A copy, so that the rest can be freed once the engine holds them.
    return data[:-held], Dataset(data.pictures[-held:].copy(), data.descriptions[-held:])


def score_and_save(
    model: RelationModel, held_out: Dataset, training: Training, record: dict[str, Any]
) -> None:
    """Scores how many held-out captions the model finds true of their pictures, and of its first tries."""
    captions = [affirmed(description) for description in held_out.descriptions]
    checks = model.check_each([Image.fromarray(picture) for picture in held_out.pictures], captions)
    requests = [caption for caption in captions if is_possible(caption, model.vocabulary, MOST_OBJECTS)]
    rows = [
        (model.wording(request), [result.image for result in model.generate(request, 6, retries=0)])
        for request in requests[:6]
    ]
    if rows:
        write_png(training.folder / "samples" / "generated.png", grid(rows))
    scores = {
        "pictures": len(held_out),
        "captions_read": sum(map(bool, checks)) / len(checks),
        "captions_drawn": sum(result.ok for result in model.stream(requests, retries=0)) / len(checks),
    }
    model.info = {**training.record(record), "held_out": scores, **model.info}
    model.save_pretrained(training.folder)
