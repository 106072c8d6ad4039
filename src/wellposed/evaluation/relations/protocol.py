"""`eval relations`: chooses test sets and a judge, and runs each protocol on the model and baselines."""

import logging
from collections.abc import Sequence
from pathlib import Path

from wellposed.core.relation_model import RelationModel
from wellposed.errors import InputError
from wellposed.evaluation.judges.detector import DetectorJudge
from wellposed.evaluation.judges.judge import Judge, load_judge
from wellposed.evaluation.judges.provenance import shares_data
from wellposed.evaluation.relations import reading, statements, testsets
from wellposed.evaluation.relations.drawing import Trial
from wellposed.evaluation.relations.reading import Reader, Scores
from wellposed.fitting.cluster import Cluster
from wellposed.io import storage
from wellposed.io.files import PathLike, listed, read_json
from wellposed.language.labels import directed
from wellposed.language.vocabulary import Vocabulary
from wellposed.models import load_relations
from wellposed.pixels.model import PixelModel
from wellposed.worlds.catalog import load_world, world_names
from wellposed.worlds.world import World
lazy from wellposed.evaluation.clip import require_clip

GALLERY = 240
ZERO_SHOT_GALLERY = 300
MOST_STATEMENTS = 200  # requests for each kind of statement beyond the paper's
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
    """Run the protocols of Liu et al. (2021). Rows are keyed by their number of relations.

    Args:
        model: A relation model or its name.
        world: Whose test sets to render. By default it is the one with the model's words.
        data: A test npz, or a folder of them, in place of rendering.
        judge: A folder from `train_judge`. By default it is the world's bundled judge.
        holistic: A pixel model, to score with one condition for the whole description.
        clip: CLIP models to score as baselines.
        n: The requests in each row.
        seed: Decides the test sets and the pictures.
        frechet: Also measure the Fréchet distance, which downloads DINOv2.

    Example:
        print(wellposed.evaluate_relations("clevr", n=300)["generation"]["3"]["accuracy"])
    """
    if not 2 <= n <= 10_000 or seed < 0:
        raise InputError("An evaluation takes 2 to 10,000 requests a row, and a seed of 0 or more.")
    model = load_relations(model)
    words = model.vocabulary
    cluster = Cluster(model.device)
    place = choose_world(words, world, data)
    if n < cluster.size:
        raise InputError(f"{cluster.size} processes need at least as many requests a row.")
    referee = choose_judge(model, judge, place)
    readers: dict[str, Reader] = {"judge": reading.judge_reader(referee)} if referee else {}
    rival = _choose_holistic(model, holistic)
    if rival is not None:
        readers["holistic"] = reading.model_reader(rival)
    readers |= {f"CLIP {name}": require_clip(name, model.device).reader(words) for name in listed(clip or ())}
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
        equivalence = {
            row: reading.equivalence(reader, test, seed, cluster) for row, test in pictured.items()
        }
        longest = pictured[max(pictured, key=int)]
        gallery = GALLERY if referee else ZERO_SHOT_GALLERY
        retrieval = reading.retrieval(reader, longest, gallery, seed, cluster)
        return {"equivalence": equivalence, "retrieval": retrieval}

    def draw(trial: Trial) -> Scores:
        return {
            "generation": {str(row): trial.generation(test, spread) for row, test in sets.items()},
            "editing": {row: trial.editing(test) for row, test in pictured.items()},
        }

    scores: Scores = {
        "note": NOTE,
        "judge": None,
        "generation": {},
        "editing": {},
        "statements": {},
        "frechet": None,
    }
    baselines = {name: read(reader) for name, reader in readers.items()}
    if referee:
        trial = Trial(model, referee, seed, cluster)
        spread = trial.true_spread(tests)
        scores |= {"judge": trial.judge_scores(tests), **draw(trial)}
        if scores["judge"]["accepts_true"] - (scores["judge"].get("accepts_inverted") or 0) < 0.8:
            log.warning("The judge is often wrong about true pictures, so its other verdicts mean little.")
        # A detector knows the world's other relations, and only a model that finds objects can count them.
        if isinstance(referee, DetectorJudge) and model.reader is not None:
            count = min(MOST_STATEMENTS, len(tests[0].descriptions))
            kinds = statements.requests(referee.world, words, count, seed)
            scores["statements"] = {kind: trial.statements(requests) for kind, requests in kinds.items()}
        scores["frechet"] = trial.frechet(tests) if frechet else None
        if rival:
            baselines["holistic"] |= draw(Trial(rival, referee, seed, cluster))
    return scores | read(reading.model_reader(model)) | {"baselines": baselines}


def _names(vocabulary: Vocabulary) -> list[list[str]]:
    """What labels depend on. A model may lack a world's other relations."""
    return [*map(list, vocabulary.attributes.values()), directed(vocabulary)]


def _require_words(model: Vocabulary, other: Vocabulary, what: str) -> None:
    if _names(model) != _names(other):
        raise InputError(f"{what} and the model do not have the same attributes and relations.")


def choose_world(words: Vocabulary, name: str | None, data: PathLike | None) -> World | None:
    if name is None and data is not None:
        folder = Path(data) if Path(data).is_dir() else Path(data).parent
        if (folder / "truth").is_dir() and (folder / "dataset.json").is_file():  # `wellposed data` wrote it
            name = read_json(folder / "dataset.json").get("world")
    if name is None:
        worlds = map(load_world, world_names())
        return next((world for world in worlds if _names(world.vocabulary) == _names(words)), None)
    world = load_world(name)
    _require_words(words, world.vocabulary, f"The world {name}")
    return world


def choose_judge(model: RelationModel, folder: PathLike | None, world: World | None) -> Judge | None:
    if folder is None and world is not None and (storage.BUNDLED / f"{world.name}-judge").is_dir():
        folder = storage.BUNDLED / f"{world.name}-judge"
    if folder is None:
        log.warning("There is no judge for these pictures, so only reading is scored. See `train-judge`.")
        return None
    judge = load_judge(folder, str(model.device))
    _require_words(model.vocabulary, judge.vocabulary, "The judge")
    if shares_data(model.info, judge.config["training"]):
        log.warning("The judge was trained on the model's own pictures, which may flatter the model.")
    return judge


def _choose_holistic(model: RelationModel, source: RelationModel | PathLike | None) -> PixelModel | None:
    if source is None:
        return model.as_holistic() if isinstance(model, PixelModel) and not model.holistic else None
    rival = load_relations(source, str(model.device))
    if not isinstance(rival, PixelModel):
        raise InputError("--holistic takes a model trained with --engine pixels.")
    _require_words(model.vocabulary, rival.vocabulary, "The holistic baseline")
    return rival.as_holistic()
