"""Which pictures a judge learned from, so that it is noticed when a model learned from the same."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wellposed.core.datasets import Dataset
from wellposed.core.learning import origins_of
from wellposed.io.files import PathLike
from wellposed.language.labels import directed
from wellposed.language.variations import keeping
from wellposed.language.vocabulary import Vocabulary


def provenance(source: PathLike, dataset: Dataset, vocabulary: Vocabulary) -> dict[str, Any]:
    """For a judge's config. A model may have been given all of the captions, or only their directed facts."""
    names = directed(vocabulary)
    versions = [dataset]
    if len(names) < len(vocabulary.relations):
        versions.insert(0, replace(dataset, descriptions=[keeping(d, names) for d in dataset.descriptions]))
    fingerprints = [version.fingerprint(vocabulary) for version in versions]
    return {"fingerprints": fingerprints, "origins": origins_of([source])}


def _marks(record: dict[str, Any]) -> Iterator[object]:
    """Fingerprints of files, and for rendered sets all that decides their scenes. Their sizes do not."""
    data = record.get("data", [])
    origins = record.get("origins", [])
    if isinstance(data, dict):  # a detector's
        origins = [*origins, data]
    else:
        yield from data
    yield from record.get("fingerprints", ())
    for origin in origins:
        yield origin.get("world", "clevr"), origin.get("seed"), origin.get("varied")
    if "started_from" in record:
        yield from _marks(record["started_from"])


def shares_data(model: dict[str, Any], judge: dict[str, Any]) -> bool:
    """Both are records of a training."""
    return not {*_marks(model)}.isdisjoint(_marks(judge))
