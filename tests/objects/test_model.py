"""The bundled model, through the Python API. The judge, not the model, decides what a picture shows."""

import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import wellposed
from wellposed.core.matching import Matcher
from wellposed.core.results import Check, Verdict
from wellposed.evaluation.judges.judge import load_judge
from wellposed.evaluation.relations import statements
from wellposed.io import storage

SIMPLE = "a large red rubber cube left of a small blue metal sphere"
FIGURES = [
    "A small green metal cube below the large yellow rubber cube. "
    "A large blue metal cylinder above the large red rubber sphere",
    "A small red metal cylinder below a small green rubber cube. "
    "A small red metal cylinder to the right of a large blue rubber cube. "
    "A small red metal cylinder above a small brown metal cylinder",
    "A large blue metal sphere above a small red rubber cylinder. "
    "A large blue metal sphere to the left of a small blue metal cylinder. "
    "A large blue metal sphere behind a small cyan metal sphere",
    "A large red rubber cylinder above a small green rubber cylinder. "
    "A small cyan metal sphere above a small green rubber cylinder. "
    "A small cyan metal sphere above a large red rubber cylinder. "
    "A small green rubber cylinder in front of a small blue rubber cylinder",
    "A large gray metal sphere on the left of a small red metal cube. "
    "A small red metal cube on the right of a large brown metal cube. "
    "A large brown metal cube below a large green rubber cylinder",
]


@pytest.fixture(scope="module")
def sees(model):
    judge = load_judge(storage.BUNDLED / "clevr-judge", "cpu")
    return lambda image, text: judge.see([image])[0].accepts(model.parse(text))


@pytest.fixture(scope="module")
def picture(model):
    return model.generate(SIMPLE + ". a small yellow rubber cylinder behind the cube and the sphere")[0].image


def pixels(image):
    return np.asarray(image, int)


@pytest.mark.parametrize(
    "text",
    [
        *FIGURES,
        "a green cube",
        "a red cube on another red cube",
        "a cube not left of a ball",
        "a ball behind a can",
    ],
)
def test_pictures_show_their_descriptions(model, sees, text):
    results = model.generate(text, 8)
    assert all(result.ok for result in results)
    assert sum(sees(result.image, text) for result in results) >= 7


def test_a_picture_depends_on_its_seed_alone(model):
    batch = model.generate([FIGURES[1], SIMPLE, SIMPLE, "a cube near a ball"], 3, seed=10)
    for result in batch:
        assert model.generate(result.description, seed=result.seed)[0].image == result.image
    assert len({result.image.tobytes() for result in batch}) == 12


def test_equivalent_wordings_give_one_picture(model):
    one = model.generate("a red cube left of a shiny sphere. a gray cylinder on the cube")
    other = model.generate("The red BLOCK is under a grey cylinder; a metal ball is right of the block")
    assert one[0].image == other[0].image


def test_unsaid_attributes_vary(model):
    seen = [model.describe(result.image).objects[0].attributes for result in model.generate("a cube", 24)]
    assert {item["shape"] for item in seen} == {"cube"}
    assert len({item["color"] for item in seen}) >= 5 and len({item["material"] for item in seen}) == 2


def test_a_failing_picture_is_tried_four_times_and_reported(model, monkeypatch):
    monkeypatch.setattr(Matcher, "check", lambda *_: Check((Verdict("x", False, 9.0),), 9.0))
    (result,) = model.generate(SIMPLE)
    assert (result.ok, result.tries) == (False, 4)


def test_describe_uses_the_pictures_own_pixels(model, picture):
    small = model.describe(picture)
    large = model.describe(picture.resize((512, 512)))
    assert [item.attributes for item in small.objects] == [item.attributes for item in large.objects]
    assert np.allclose(
        [(4 * o.x, 4 * o.y) for o in small.objects], [(o.x, o.y) for o in large.objects], atol=4
    )
    cube, sphere = (
        [o.attributes["shape"] for o in small.objects].index(shape) for shape in ("cube", "sphere")
    )
    facts = {(r.subject, r.relation, r.object) for r in small.relations}
    assert {(cube, "left", sphere), (sphere, "right", cube)} <= facts and (cube, "right", sphere) not in facts


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_a_blank_picture_holds_nothing(model, shade):
    blank = Image.new("RGB", (200, 150), (shade,) * 3)
    assert model.describe(blank).objects == ()
    assert model.check(blank, "a cube").verdicts[0].missing == ("a cube",)


def test_check_gives_a_verdict_a_relation(model, picture):
    check = model.check(
        picture, "a cube left of a ball. the cube behind a cylinder. a green object on the ball"
    )
    assert [verdict.holds for verdict in check.verdicts] == [True, False, False] and not check
    assert check.verdicts[0].energy < 0.7 < check.verdicts[1].energy
    assert check.verdicts[2].missing == ("a green object",)
    assert not model.check(picture, "a cube and another cube")


def test_rank_reads_once_and_takes_impossible_candidates(model, picture, monkeypatch):
    reads = []
    find = model.engine.find
    monkeypatch.setattr(model.engine, "find", lambda pictures: reads.append(1) or find(pictures))
    texts = ["a cube right of a sphere", "a cube on a can and under the can", SIMPLE, "a green cube"]
    ranked = model.rank(picture, texts)
    assert (ranked[0].index, [item.holds for item in ranked], reads) == (2, [True, False, False, False], [1])


def test_evaluation(model, rendered):
    scores = wellposed.evaluate_relations(model, data=rendered, frechet=False)
    assert scores["judge"]["accepts_true"] > 0.95 > 0.05 > scores["judge"]["accepts_inverted"]
    assert list(scores["generation"]) == list("12345678")
    for kind in ("generation", "editing", "equivalence"):
        assert all(row["n"] == 10 and row["accuracy"] >= 0.8 for row in scores[kind].values()), kind
    assert scores["retrieval"]["top_1"] >= 0.9
    assert scores["generation"]["2"]["clear"] >= 0.8
    assert scores["judge"]["accepts_true_other"] > 0.9 > 0.1 > scores["judge"]["accepts_false_other"]
    rows = scores["statements"]
    assert rows.keys() > {"near", "between", "in the middle", "exactly", "bigger", "mix of three"}
    assert all(row["n"] == 10 and row["accuracy"] >= 0.8 for row in rows.values())
    assert rows["mix of three"]["chance"] <= 0.3


def test_evaluation_fails_a_model_with_its_relations_swapped(rendered, monkeypatch):
    monkeypatch.setattr(statements, "requests", lambda *_: {})
    broken = wellposed.load(device="cpu")
    broken.engine.tuning = replace(broken.engine.tuning, directions={})
    for tensor in (broken.engine.relations.out.weight, broken.engine.relations.out.bias):
        tensor[:] = tensor[torch.arange(len(tensor)) ^ 1]
    scores = wellposed.evaluate_relations(broken, data=rendered / "test_1R.npz", frechet=False)
    assert scores["generation"]["1"]["own_check"] > 0.8
    assert max(scores[kind]["1"]["accuracy"] for kind in ("generation", "editing", "equivalence")) <= 0.2


def test_original_clevr(model, shared):
    score = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "original_clevr.py"))["score"]
    assert min(score(model, shared / "clevr").values()) >= 0.9


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.safetensors", lambda data: data[:5000], "cut off"),
        (
            "config.json",
            lambda data: data.replace(b'"format_version": 1', b'"format_version": 9', 1),
            "Upgrade",
        ),
        ("config.json", lambda data: data.replace(b'"size": [', b'"sise": ['), "damaged"),
        ("config.json", lambda data: data.replace(b'"margin": 1.5', b'"margin": -1'), "margin"),
    ],
)
def test_damaged_models(tmp_path, name, damage, message):
    folder = shutil.copytree(storage.BUNDLED / "clevr", tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(wellposed.InputError, match=message):
        wellposed.load(folder)


@pytest.mark.skipif(
    not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU"
)
def test_on_a_gpu(sees, picture, rendered, tmp_path):
    model = wellposed.load()
    assert model.engine.device.type != "cpu"
    assert sees(model.generate(SIMPLE)[0].image, SIMPLE)
    assert model.edit(picture.crop((0, 10, 128, 128)), "the cube right of the sphere").ok
    assert wellposed.train(rendered, tmp_path / "objects", effort=0.1).info["held_out"]["pictures"] == 2
    assert wellposed.train(rendered, tmp_path / "pixels", engine="pixels", effort=0.01).generate(SIMPLE)
    assert wellposed.load("blocks-pixels").generate("a red cube above a blue cube")[0].ok
