"""`wellposed.find`: the retrieval of Liu et al. (2021), over a folder of one's own pictures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy

from wellposed.core.matching import Matcher
from wellposed.core.model import Model, things_in, working
from wellposed.core.scene import Features, Scene, TwoStepReader
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io.cache import Cache, key_for, open_cache
from wellposed.io.files import PathLike
from wellposed.io.folders import find_pictures
from wellposed.jobs.scored import Scored, in_batches, load_reading_model, open_reduced, unscored
from wellposed.language.description import Description

BATCH = 64


def find(
    text: str, folder: PathLike, *, model: Model | PathLike = "photos", cache: bool | Path = True
) -> list[Scored]:
    """Order a folder's pictures: those of which the text holds, then the rest, each by energy.

    Args:
        text: A description.
        folder: Its subfolders are read too. Pictures that cannot be read come last.
        model: A model that reads, or its name.
        cache: False for none, or a Path to keep what the detector saw in that folder.

    Example:
        best = wellposed.find("a dog on a sofa", "Pictures")[0].image
    """
    paths = find_pictures(Path(folder))
    reading_model = load_reading_model(model)
    description = reading_model.parse(text)
    cluster = Cluster(reading_model.device)
    with open_cache(isinstance(reading_model.reader, TwoStepReader) and cache) as store:
        search = Search(reading_model, text, description, store)
        rows = list(
            cluster.progress(in_batches(search.batch, paths, BATCH, cluster), "searching", len(paths))
        )
    return sorted(rows, key=Scored.best_first)


class Search:
    """`find`, for a caller that has its own list of pictures."""

    def __init__(self, model: Model, text: str, description: Description, cache: Cache) -> None:
        self.model = model
        self.text = text
        self.description = description
        self.things = things_in([description])
        self.cache = cache

    def batch(self, paths: list[Path]) -> list[Scored]:
        rows: dict[Path, Scored] = {}

        def each[Outcome](work: Callable[[Path], Outcome], paths: list[Path]) -> dict[Path, Outcome]:
            """A bad picture gets its row here, and the rest go on."""
            outcomes = {}
            for path in paths:
                try:
                    outcomes[path] = work(path)
                except (InputError, OSError) as error:
                    rows[path] = unscored(path, self.text, error)
            return outcomes

        reader = self.model.reader
        if isinstance(reader, TwoStepReader):
            identity = reader.identity
            keys = each(lambda path: key_for(path, "features", identity), paths)
            kept = self.cache.get(list(keys.values()))
            features = each(lambda path: self._features(reader, path, keys[path], kept), list(keys))
            with working(self.model.device):
                scenes = dict(zip(features, reader.scenes(list(features.values()), self.things)))
        else:
            scenes = each(self._read, paths)
        rows |= each(lambda path: self._row(path, scenes[path]), list(scenes))
        return [rows[path] for path in paths]

    def _features(self, reader: TwoStepReader, path: Path, key: bytes, kept: dict[bytes, bytes]) -> Features:
        if key in kept:
            return safetensors.numpy.load(kept[key])
        picture = open_reduced(self.model, path)
        with working(self.model.device):
            (features,) = reader.features([picture])
        # safetensors takes an array's memory as it lies.
        arrays = {name: np.asarray(array, order="C") for name, array in features.items()}
        self.cache.put({key: safetensors.numpy.save(arrays)})
        return features

    def _read(self, path: Path) -> Scene:
        return self.model.read([open_reduced(self.model, path)], [self.things])[0]

    def _row(self, path: Path, scene: Scene) -> Scored:
        check = Matcher(scene, self.model.vocabulary).check(self.description)
        return Scored(str(path), self.text, check.holds, check.energy, check.reason)
