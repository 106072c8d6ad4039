"""What the trainings of both relation engines share: their data, and their scores on held-out pictures."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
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
    requests = [caption for caption in captions if _can_draw(model, caption)]
    rows = [
        (model.wording(request), [result.image for result in model.generate(request, SHOWN, retries=0)])
        for request in requests[:SHOWN]
    ]
    if rows:
        write_png(training.folder / "samples" / "generated.png", grid(rows))
    scores = {
        "pictures": len(held_out),
        "captions_read": sum(check.holds for check in checks) / len(checks),
        "captions_drawn": sum(result.ok for result in model.stream(requests, retries=0)) / len(checks),
    }
    model.info = {**training.record(record), "held_out": scores, **model.info}
    model.save_pretrained(training.folder)


def _can_draw(model: RelationModel, caption: Description) -> bool:
    try:
        model.parse_drawable(caption)
    except InputError:
        return False
    return True
