"""`eval relations`: chooses test sets and a judge, and runs each protocol on the model and baselines."""

import logging
from collections.abc import Sequence
from pathlib import Path

from wellposed.core.relation_model import RelationModel
from wellposed.errors import InputError
from wellposed.evaluation.judges.detector import DetectorJudge
from wellposed.evaluation.judges.judge import Judge, load_judge
from wellposed.evaluation.relations import reading, testsets
from wellposed.evaluation.relations.drawing import Trial
from wellposed.evaluation.relations.reading import Reader, Scores
from wellposed.fitting.cluster import Cluster
from wellposed.io import storage
from wellposed.io.files import PathLike, read_json
from wellposed.language.vocabulary import Vocabulary
from wellposed.models import load_relations
from wellposed.pixels.model import PixelModel
from wellposed.worlds.catalog import load_world, world_names
from wellposed.worlds.world import World

GALLERY, ZERO_SHOT_GALLERY = 240, 300
NOTE = "Scores on other pictures or with another judge than the paper's are not the paper's benchmark."
log = logging.getLogger("wellposed")


def evaluate_relations(
    model: RelationModel | PathLike = "clevr",
    *,
    world: str | None = None,
    data: PathLike | None = None,
    judge: PathLike | None = None,
    holistic: RelationModel | PathLike | None = None,
    clip: Sequence[PathLike] = (),
    n: int = 1000,
    seed: int = 0,
    frechet: bool = True,
) -> Scores:
    """Score a model on `n` requests a row. Rows are keyed by their number of relations.

    `data` is a test npz or a folder of them; without it, test sets of `world` are rendered from `seed`.
    The world is by default the one with the model's words, and the judge that world's bundled one.
    `holistic` is a pixel model, and `clip` lists CLIP models, to score as baselines.
    """
    if not 2 <= n <= 10_000 or seed < 0:
        raise InputError("An evaluation takes 2 to 10,000 requests a row, and a seed of 0 or more.")
    model = load_relations(model)
    device, words = model.device, model.vocabulary
    cluster, place = Cluster(device), _choose_world(words, world, data)
    if n < cluster.size:
        raise InputError(f"{cluster.size} processes need at least as many requests a row.")
    referee = _choose_judge(model, judge, place)
    readers: dict[str, Reader] = {"judge": reading.judge_reader(referee)} if referee else {}
    if rival := _choose_holistic(model, holistic):
        readers["holistic"] = reading.model_reader(rival)
    if clip:
        from wellposed.evaluation.clip import require_clip

        readers |= {f"CLIP {name}": require_clip(name, device).reader(words) for name in clip}
    if data is not None:
        sets = testsets.from_files(Path(data), n, words, place)
    elif place is not None:
        sets = testsets.built_in(place, n, seed, cluster)
    else:
        raise InputError("No rendered world has this model's words. Give test files with --data.")
    pictured = {str(row): test for row, test in sets.items() if test.images}
    tests = list(pictured.values())
    if isinstance(referee, DetectorJudge) and any(len({*test.images[0].size}) > 1 for test in tests):
        raise InputError("A detector judge reads its world's square pictures. Train one with `train-judge`.")

    def read(reader: Reader) -> Scores:
        return {
            "equivalence": {
                k: reading.equivalence(reader, test, seed, cluster) for k, test in pictured.items()
            },
            "retrieval": reading.retrieval(
                reader,
                pictured[max(pictured, key=int)],
                GALLERY if referee else ZERO_SHOT_GALLERY,
                seed,
                cluster,
            ),
        }

    def draw(trial: Trial) -> Scores:
        return {
            "generation": {str(row): trial.generation(test, spread) for row, test in sets.items()},
            "editing": {row: trial.editing(test) for row, test in pictured.items()},
        }

    scores: Scores = {"note": NOTE, "judge": None, "generation": {}, "editing": {}, "frechet": None}
    baselines = {name: read(reader) for name, reader in readers.items()}
    if referee:
        trial = Trial(model, referee, seed, cluster)
        spread = trial.true_spread(tests)
        scores |= {"judge": trial.judge_scores(tests), **draw(trial)}
        if scores["judge"]["accepts_true"] - (scores["judge"].get("accepts_inverted") or 0) < 0.8:
            log.warning("The judge is often wrong about true pictures, so its other verdicts mean little.")
        scores["frechet"] = trial.frechet(tests) if frechet else None
        if rival:
            baselines["holistic"] |= draw(Trial(rival, referee, seed, cluster))
    return scores | read(reading.model_reader(model)) | {"baselines": baselines}


def _names(vocabulary: Vocabulary) -> list[list[str]]:
    return [list(values) for values in (*vocabulary.attributes.values(), vocabulary.relations)]


def _require_words(model: Vocabulary, other: Vocabulary, what: str) -> None:
    if _names(model) != _names(other):
        raise InputError(f"{what} and the model do not have the same attributes and relations.")


def _choose_world(words: Vocabulary, name: str | None, data: PathLike | None) -> World | None:
    if name is None and data is not None:
        folder = Path(data) if Path(data).is_dir() else Path(data).parent
        if (folder / "truth").is_dir() and (folder / "dataset.json").is_file():  # `wellposed data` wrote it
            name = read_json(folder / "dataset.json").get("world")
    if name is None:
        return next(
            (w for w in map(load_world, world_names()) if _names(w.vocabulary) == _names(words)), None
        )
    _require_words(words, (world := load_world(name)).vocabulary, f"The world {name}")
    return world


def _choose_judge(model: RelationModel, folder: PathLike | None, world: World | None) -> Judge | None:
    bundled = world and storage.BUNDLED / f"{world.name}-judge"
    if not (folder := folder or (bundled if bundled and bundled.is_dir() else None)):
        log.warning("There is no judge for these pictures, so only reading is scored. See `train-judge`.")
        return None
    judge = load_judge(folder, str(model.device))
    _require_words(model.vocabulary, judge.vocabulary, "The judge")
    if any(mark in model.info.get("data", ()) for mark in judge.config["training"]["data"]):
        log.warning("The judge was trained on the model's own pictures, which may flatter the model.")
    return judge


def _choose_holistic(model: RelationModel, source: RelationModel | PathLike | None) -> PixelModel | None:
    if source is None:
        return model.as_holistic() if isinstance(model, PixelModel) and not model.holistic else None
    if not isinstance(rival := load_relations(source, str(model.device)), PixelModel):
        raise InputError("--holistic takes a model trained with --engine pixels.")
    _require_words(model.vocabulary, rival.vocabulary, "The holistic baseline")
    return rival.as_holistic()
