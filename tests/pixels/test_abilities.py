"""What a pixel model refuses, and how right its verdicts are."""

import json
import shutil
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import flat
import numpy as np
import pytest
from PIL import Image

import wellposed
from wellposed.evaluation.judges.judge import load_judge
from wellposed.io.storage import BUNDLED
from wellposed.pixels.presets import PRESETS
from wellposed.worlds.catalog import load_world
from wellposed.worlds.make import sample_example

OLD = Path(__file__).parents[1] / "samples" / "1" / "blocks-pixels"
COLORS = ("red", "green", "blue", "yellow")


@pytest.fixture(scope="module")
def bundled():
    return wellposed.load("blocks-pixels", device="cpu")


@pytest.fixture(scope="module")
def tower(bundled):
    return bundled.generate("a red cube on a blue cube")[0].image


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("two red cubes", "cannot count"),
        ("no green cube", "cannot count"),
        ("only a red cube", "cannot count"),
        ("a stack of three cubes", "cannot count"),
        ("a red cube and a cube", "tell alike objects apart"),
        ("a cube that is not red", "cannot rule out"),
        ("a red cube not on a blue cube", "cannot deny"),
        ("a red cube the same color as a cube", "cannot compare"),
        ("a red cube near a blue cube", '"near"'),
        ("a red cube between a blue cube and a green cube", '"between"'),
    ],
)
def test_what_energies_cannot_say_is_refused(bundled, tower, text, named):
    for call in (bundled.generate, lambda text: bundled.check(tower, text)):
        with pytest.raises(wellposed.InputError, match=named):
            call(text)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("remove the red cube", "cannot remove"),
        ("make the red cube green", "cannot recolour"),
        ("move the blue cube onto the red cube", "cannot move"),
        ("swap the red cube and the blue cube", "cannot swap"),
        ("the green cube on the red cube", "sees no green cube"),
    ],
)
def test_edits_that_it_cannot_do_are_refused(bundled, tower, text, named):
    with pytest.raises(wellposed.InputError, match=named):
        bundled.edit(tower, text)


def test_verdicts_on_renders_follow_the_truth(bundled, towers):
    truth = dict(np.load(towers / "truth" / "train.npz"))
    verdicts = {True: [], False: []}
    for index, picture in enumerate(np.load(towers / "train.npz")["ims"][:12]):
        from_top = np.argsort(-truth["position"][index, :, 2])
        order = [COLORS[truth["attributes"][index, i, 1]] for i in from_top if truth["stack"][index, i] == 0]
        facts = {f"a {color} cube": color in order for color in COLORS}
        facts |= {f"a {color} cube on a cube": color in order[:-1] for color in COLORS}
        for upper, lower in permutations(COLORS, 2):
            facts[f"a {upper} cube on a {lower} cube"] = (
                upper in order and lower in order[order.index(upper) :]
            )
        for item in bundled.rank(Image.fromarray(picture), facts):
            verdicts[facts[item.description]].append(item.holds)
    assert np.mean(verdicts[True]) > 0.95
    assert np.mean(verdicts[False]) < 0.02


def test_its_check_fails_most_drawings_that_the_judge_fails(bundled):
    wanted = [sample_example(load_world("blocks"), 77, 3, index)[1] for index in range(40)]
    results = bundled.generate(wanted, retries=0)
    sights = load_judge(BUNDLED / "blocks-judge", "cpu").see([result.image for result in results])
    right = np.array([sight.accepts(description) for sight, description in zip(sights, wanted)])
    passed = np.array([result.ok for result in results])
    assert passed[right].mean() > 0.85
    assert passed[~right].mean() < 0.35


def test_an_old_model_gets_the_bundled_checker_which_judges_only_its_own_world(tower):
    old = wellposed.load(OLD, device="cpu")
    assert old.check(tower, "a red cube on a blue cube").holds
    assert not old.check(tower, "a blue cube on a red cube").holds
    (check,) = old.check_each([Image.effect_noise((32, 32), 80).convert("RGB")], [old.parse("a red cube")])
    assert "not checked" in check.reason


def test_with_no_checker_nothing_passes(tower):
    old = wellposed.load(OLD, device="cpu")
    old.checker = None
    (result,) = old.generate("a red cube on a blue cube", retries=0)
    assert result.image == tower and not result.ok and "MODEL/checker" in result.check.reason


def test_a_checker_in_the_models_folder_is_used_and_saved_with_it(tmp_path):
    folder = shutil.copytree(BUNDLED / "blocks-pixels", tmp_path / "model")
    shutil.copytree(OLD.with_name("blocks"), folder / "checker")
    model = wellposed.load(folder, device="cpu")
    model.save_pretrained(tmp_path / "copy")
    assert model.checker.large is None  # unlike the bundled one
    assert wellposed.load(tmp_path / "copy", device="cpu").fingerprint == model.fingerprint
    shutil.copytree(BUNDLED / "clevr", folder / "checker", dirs_exist_ok=True)
    with pytest.raises(wellposed.InputError, match="same attributes"):
        wellposed.load(folder)


def test_training_leaves_out_what_it_cannot_learn(tmp_path, caplog):
    folder = flat.write(tmp_path / "data", 30)
    words = flat.VOCABULARY | {
        "format_version": 2,
        "relations": [*flat.RELATIONS, flat.PLACE, "between"],
        "arity": {flat.PLACE: 1, "between": 3},
        "symmetric": ["next to", "between"],
    }
    (folder / "vocabulary.json").write_text(json.dumps(words))
    captions = ["a pink disc up north", "a disc between a square and a triangle", "no discs", "two squares"]
    with (folder / "metadata.jsonl").open("a") as index:
        index.writelines("\n" + json.dumps({"file_name": "0.png", "text": text}) for text in captions)
    preset = replace(PRESETS["small"], steps=2, batch=30, chain=2, sampling_steps=2, editing_steps=2)
    model = wellposed.train(folder, tmp_path / "model", engine="pixels", preset=preset, device="cpu")
    assert "leaves out these relations: next to, up north, between" in caplog.text
    assert list(model.vocabulary.relations) == ["west of", "east of"]
    assert "no checker knows" in caplog.text and "captions_read" not in model.info["held_out"]
    assert model.info["pictures"] == [33]
    assert model.open(folder / "1.png").size == (flat.SIZE, flat.SIZE)
    with pytest.raises(wellposed.InputError, match="is not like"):
        model.open(np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8))
