"""The other bundled worlds, the yes/no judge, and the baselines."""

import copy
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
from PIL import Image

import wellposed
from wellposed.core.learning import load_sets
from wellposed.evaluation import clip_tuning
from wellposed.evaluation.judges.detector import Estimate
from wellposed.evaluation.judges.judge import load_judge
from wellposed.evaluation.judges.provenance import shares_data
from wellposed.evaluation.relations import reading, testsets
from wellposed.evaluation.relations.protocol import choose_judge
from wellposed.fitting.cluster import Cluster
from wellposed.io.storage import BUNDLED
from wellposed.language import labels
from wellposed.language.description import Description, Fact, Thing
from wellposed.language.variations import clauses, inverted, twin
from wellposed.worlds.catalog import load_world
from wellposed.worlds.make import sample_example


@pytest.fixture(scope="module")
def blocks():
    return wellposed.load("blocks", device="cpu")


@pytest.fixture(scope="module")
def pairs(towers, blocks):
    return testsets.from_files(towers, 10, blocks.vocabulary, load_world("blocks"))[2]


@pytest.mark.parametrize("name", ["rooms", "blocks"])
def test_bundled_worlds(name, towers):
    scores = wellposed.evaluate_relations(
        name, data={"blocks": towers}.get(name), n=10, seed=77, frechet=False
    )
    assert scores["judge"]["accepts_true"] > 0.95 > 0.05 > scores["judge"]["accepts_inverted"]
    for kind in ("generation", "editing", "equivalence"):
        assert [(row["n"], row["accuracy"] >= 0.8) for row in scores[kind].values()] == [(10, True)] * 3, kind
    assert scores["statements"]["between"]["accuracy"] >= 0.8


def test_toys_are_read_zero_shot(model):
    scores = wellposed.evaluate_relations(model, world="toys", n=20, seed=77)
    assert scores["retrieval"]["top_1"] >= 0.7 and scores["generation"] == {} and scores["judge"] is None


def test_real_towers(shared):
    measure = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "real_towers.py"))["measure"]
    counts = measure(shared / "blocks")
    assert min(counts["read"], counts["edited"]) >= 0.9 * counts["n"]


def test_reordering_a_tower_changes_only_its_blocks(blocks, pairs):
    image = pairs.images[0]
    truth = pairs.truths[0]
    wanted = inverted(pairs.descriptions[0], blocks.vocabulary)
    edited = blocks.edit(image, wanted).image
    assert load_judge(BUNDLED / "blocks-judge").see([edited])[0].accepts(wanted)
    changed = np.argwhere((np.asarray(edited) != np.asarray(image)).any(2))[:, ::-1]
    # A recoloured block also changes the tinge that it throws, for three of its radii of 14 pixels.
    assert np.abs(changed[:, None] - truth.pixels).max(2).min(1).max() < 3 * 14


def test_the_protocols_by_hand(pairs):
    def score(read):
        equivalence = reading.equivalence(read, pairs, 0, Cluster())["accuracy"]
        return equivalence, reading.retrieval(read, pairs, 240, 0, Cluster())["top_1"]

    def knowing(sign):
        return lambda image, asked: [
            (False, -sign * pairs.is_true(pairs.images.index(image), d)) for d in asked
        ]

    assert score(knowing(1)) == (1, 1) and score(knowing(-1)) == score(knowing(0)) == (0, 0)


def test_twins_are_mostly_false():
    world = load_world("rooms")
    words = labels.directed_only(world.vocabulary)
    rng = np.random.default_rng(0)
    verdicts = []
    for index in range(200):
        scene, description = sample_example(world, 5, 1, index)
        false = twin(description, words, rng)
        (clause,) = clauses(false)
        named = [words.thing(solid.attributes) for solid in scene.solids]
        ends = [named.index(thing) for thing in clause.objects if thing in named]
        relation = words.relation_index[clause.facts[0].predicate]
        verdicts.append(len(ends) == 2 and world.truth(scene)[*ends, relation])
        assert false != description
    assert np.mean(verdicts) < 0.1


def test_a_yes_no_judge_from_a_users_own_files(run, blocks):
    """The files hold ims and labels alone. The pictures are the model's, since they are quick to make."""
    world = load_world("blocks")
    for name, row, count in [("train", 1, 300), ("test", 2, 20)]:
        said = [sample_example(world, 6, row, index)[1] for index in range(count)]
        pictures = np.array([result.image for result in blocks.generate(said, seed=row * 1000, retries=0)])
        rows = np.array([labels.encode(d, world.vocabulary) for d in said])
        np.savez(name, ims=pictures, labels=rows)
    assert run(*"train-judge train.npz --vocabulary blocks --effort 0.02 -o judge".split())[0] == 0
    out = run(*"eval relations --model blocks --data test.npz --judge judge --no-frechet --json".split())[1]
    scores = json.loads(out)
    assert (
        scores["judge"]["accepts_true"] > 0.7 > 0.2 > scores["judge"]["accepts_inverted"]
    )  # after 100 steps
    edits = scores["editing"]["2"]  # so weak a judge must accept both relations of an edit
    assert edits["own_check"] >= 0.9 and edits["accuracy"] >= 0.25 and "physical" not in edits
    assert scores["baselines"]["judge"]["equivalence"]["2"]["accuracy"] >= 0.7
    assert "same attributes" in run(*"eval relations --judge judge".split())[2]


def test_clip_is_tuned_and_scored(run, towers, tmp_path, monkeypatch, blocks, pairs):
    monkeypatch.setattr(clip_tuning, "STAGE", clip_tuning.Stage("tune", 40, 3e-3))
    start = tiny.save_clip(tmp_path / "clip")
    shutil.copy(towers / "test_1R.npz", "few.npz")
    assert run("train-clip", "few.npz", "--vocabulary", "blocks", "--clip", start, "-o", "tuned")[0] == 0
    out = run(
        *"eval relations --model blocks --data few.npz --no-frechet --json".split(),
        "--clip",
        start,
        "--clip",
        "tuned",
    )[1]
    before, after = (
        json.loads(out)["baselines"][f"CLIP {name}"]["retrieval"]["top_1"] for name in (start, "tuned")
    )
    assert after > before
    status, _, errors = run("eval", "relations", "--clip", towers)
    assert status == 2 and "The CLIP model" in errors


def test_a_judge_trained_on_the_models_pictures_is_called_out(towers, tmp_path, caplog):
    model = wellposed.train(towers, tmp_path / "model", engine="pixels", effort=0.0001)
    judge = wellposed.train_judge(towers, tmp_path / "judge", effort=0.0001)
    scores = wellposed.evaluate_relations(model, data=towers / "test_1R.npz", judge=judge, n=2, frechet=False)
    assert scores["baselines"]["holistic"]["generation"] == scores["generation"]  # as one relation is no sum
    assert "the model's own pictures" in caplog.text
    assert len(load_judge(judge).see([Image.new("RGB", (50, 40))])) == 1


def test_a_detector_trained_on_the_models_scenes_is_called_out(blocks, caplog):
    """The bundled judge learned from seed 3. A set of any size from that seed begins with its scenes."""
    world = load_world("blocks")
    choose_judge(blocks, None, world)
    assert not caplog.text
    twin_model = copy.copy(blocks)
    twin_model.info = {"origins": [{"world": "blocks", "n": 50, "seed": 3, "varied": False}]}
    choose_judge(twin_model, None, world)
    assert "the model's own pictures" in caplog.text


def test_a_detector_knows_a_models_file_by_its_fingerprint(towers, tmp_path):
    judge = load_judge(wellposed.train_judge(towers, tmp_path, from_truth=True, effort=0.0001))
    words = load_world("blocks").vocabulary
    for vocabulary in (words, labels.directed_only(words)):
        _, record = load_sets([towers], vocabulary)
        assert shares_data(record, judge.config["training"])
    assert not shares_data({"data": [1]}, judge.config["training"])


def test_a_format_1_model_is_scored_on_what_it_knows(towers):
    old = Path(__file__).parents[1] / "samples" / "1" / "blocks"
    scores = wellposed.evaluate_relations(old, data=towers / "test_1R.npz", n=3, frechet=False)
    assert scores["generation"]["1"]["accuracy"] == 1
    assert "exactly" in scores["statements"] and "between" not in scores["statements"]


def test_clear_on_the_screen_by_hand():
    world = load_world("clevr")
    wanted = Description((Thing(), Thing()), (Fact("left", (0, 1)),))
    for across, clear in ((0.3, False), (0.7, True)):
        positions = np.array([[0, 0, 0.5], [across, 2, 0.5]])
        pixels = world.studio.camera.project(positions)[:, :2]
        estimate = Estimate(world, [(1, 0, 0, 0)] * 2, pixels, positions, np.eye(2, dtype=bool))
        assert (estimate.accepts(wanted), estimate.is_clear(wanted)) == (True, clear)
