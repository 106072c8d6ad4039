"""Edits to the model's own pictures, as the independent detector sees them."""

import numpy as np
import pytest
from PIL import Image

import wellposed
from wellposed import ImpossibleDescription, InputError
from wellposed.objects.editing.retouching import Retoucher

CUBE = "large red rubber cube"
BALL = "small blue metal sphere"
CAN = "small yellow rubber cylinder"
GAP = 0.06 * 128


@pytest.fixture(scope="module")
def pair(paint):
    return paint({CUBE: (50, 68, 13.3), BALL: (84, 72, 8.0)})


@pytest.fixture(scope="module")
def tower(paint):
    return paint({CUBE: (64, 76, 14.2), BALL: (64, 59, 8.9), CAN: (25, 66, 9.8)})


@pytest.fixture(scope="module")
def two_cubes(paint):
    return paint({CUBE: (30, 68, 13.3), BALL: (64, 72, 8.0), "small green rubber cube": (100, 72, 9.6)})


def stays(before, after):
    return np.linalg.norm(before - after) < 3


def differs(first, second):
    return (np.asarray(first) != np.asarray(second)).any(2)


@pytest.mark.parametrize(
    "text", ["a cube left of a sphere", "make the cube red", "move the cube left of the ball"]
)
def test_what_already_holds_comes_back_as_it_was(model, pair, text):
    result = model.edit(pair, text)
    assert (result.ok, result.changes, result.tries) == (True, (), 0)
    assert result.image == pair


@pytest.mark.parametrize(
    ("text", "mover", "other", "step", "least"),
    [
        ("move the cube to the right of the sphere", CUBE, BALL, (1, 0), 34 + GAP),
        ("put the ball on the cube", BALL, CUBE, (-1, 0), 30),
        ("move the cube to the left", CUBE, BALL, (-1, 0), GAP),
        ("move the ball forward", BALL, CUBE, (0, 1), GAP),
    ],
)
def test_the_named_thing_moves_and_the_other_stays(model, seen, pair, text, mover, other, step, least):
    result = model.edit(pair, text)
    assert result.ok
    assert result.changes == (f"moved the {mover}",)
    before = seen(pair)
    after = seen(result.image)
    assert after.keys() == {CUBE, BALL}
    assert stays(before[other], after[other])
    assert (after[mover] - before[mover]) @ step > least


@pytest.mark.parametrize(
    ("text", "old", "new", "change"),
    [
        ("make the cube green", CUBE, "large green rubber cube", f"made the {CUBE} green"),
        ("make the cube shiny", CUBE, "large red metal cube", f"made the {CUBE} metal"),
        ("make the sphere bigger", BALL, "large blue metal sphere", f"made the {BALL} large"),
        ("make the ball the same colour as the cube", BALL, "small red metal sphere", f"made the {BALL} red"),
        (
            "replace the sphere with a yellow cube",
            BALL,
            "small yellow metal cube",
            f"turned the {BALL} into a small yellow metal cube",
        ),
    ],
)
def test_an_object_is_altered_where_it_stands(model, seen, pair, text, old, new, change):
    result = model.edit(pair, text)
    assert (result.ok, result.changes) == (True, (change,))
    after = seen(result.image)
    assert after.keys() == {CUBE, BALL, new} - {old}
    assert np.linalg.norm(after[new] - seen(pair)[old]) < 5


@pytest.mark.parametrize(
    "text", ["remove the sphere", "delete everything except the cube", "no spheres", "only a cube"]
)
def test_a_removed_object_leaves_bare_floor(model, paint, pair, text):
    result = model.edit(pair, text)
    assert (result.ok, result.changes) == (True, (f"removed the {BALL}",))
    alone = np.asarray(paint({CUBE: (50, 68, 13.3)}), int)
    assert np.abs(np.asarray(result.image, int) - alone)[:, 70:].max() < 10
    assert not differs(pair, result.image)[:, :35].any()


def test_objects_swap_places(model, seen, pair):
    before = seen(pair)
    after = seen(model.edit(pair, "swap the cube and the sphere").image)
    assert np.linalg.norm(after[CUBE] - before[BALL]) < 6
    assert np.linalg.norm(after[BALL] - before[CUBE]) < 6


@pytest.mark.parametrize(
    ("text", "outcome", "added"),
    [
        ("add a green cylinder behind the cube", "a green cylinder behind a red cube", 1),
        ("add two small balls", "exactly three small spheres", 2),
        ("three cubes", "exactly three cubes", 2),
        ("a sphere that is not blue", "a sphere that is not blue", 1),
    ],
)
def test_adding_leaves_the_rest_alone(model, judge, seen, pair, text, outcome, added):
    result = model.edit(pair, text)
    assert result.ok
    assert [change.split()[0] for change in result.changes] == ["added"] * added
    assert judge.see([result.image])[0].is_clear(model.parse(outcome))
    before = seen(pair)
    after = seen(result.image)
    assert len(after) == 2 + added
    assert all(stays(before[name], after[name]) for name in before)


def test_one_instruction_makes_several_changes(model, seen, pair):
    result = model.edit(pair, "remove the sphere and make the cube blue")
    assert result.changes == (f"removed the {BALL}", f"made the {CUBE} blue")
    assert seen(result.image).keys() == {"large blue rubber cube"}


@pytest.mark.parametrize("text", ["remove the cube", "move the cube to the right"])
def test_what_stood_on_a_departing_object_comes_down(model, seen, tower, text):
    result = model.edit(tower, text)
    assert result.ok
    assert f"lowered the {BALL}" in result.changes
    assert np.linalg.norm(seen(result.image)[BALL] - (64, 79)) < 4


def test_an_object_put_beneath_another_lifts_it(model, judge, pair):
    result = model.edit(pair, "put the cube under the ball")
    assert result.changes == (f"moved the {CUBE}", f"lifted the {BALL}")
    (estimate,) = judge.see([result.image])
    assert estimate.is_physical()
    assert estimate.accepts(model.parse("a cube under a ball"))


def test_what_holds_by_a_hair_is_made_plain(model, seen, paint):
    picture = paint({CUBE: (60, 88, 15.5), BALL: (66, 52, 6.8)})
    text = "the ball right of the cube"
    assert model.check(picture, text)
    result = model.edit(picture, text)
    after = seen(result.image)
    assert result.ok
    assert after[BALL][0] - after[CUBE][0] >= GAP


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("move the purple cube behind the sphere", f"no purple cube. The picture has a {CUBE}, a {BALL} and"),
        ("make the cylinder yellow", "There is no cylinder"),
        ("remove the cube", "could mean 2 objects"),
        ("the cube left of the ball", "could mean 2 objects"),
        ("make the red cube bigger", "already has the largest size"),
        ("remove the ball and put the red cube on it", "removes the sphere, and also needs it"),
    ],
)
def test_what_cannot_be_done_is_refused(model, two_cubes, text, message):
    with pytest.raises(InputError, match=message):
        model.edit(two_cubes, text)


@pytest.mark.parametrize(
    ("phrase", "colors"),
    [
        ("the leftmost cube", ["red"]),
        ("the smallest cube", ["green"]),
        ("the cube on the right", ["green"]),
        ("the cube that is left of the ball", ["red"]),
        ("the cubes", ["red", "green"]),
        ("the two cubes", ["red", "green"]),
    ],
)
def test_a_phrase_picks_its_objects(model, two_cubes, phrase, colors):
    result = model.edit(two_cubes, f"remove {phrase}")
    assert result.ok
    assert [change.split()[3] for change in result.changes] == colors


def test_a_kind_that_was_never_seen_is_refused():
    rooms = wellposed.load("rooms", device="cpu")
    picture = rooms.generate("a coffee table")[0].image
    with pytest.raises(ImpossibleDescription, match="never seen a large blue wood coffee table"):
        rooms.edit(picture, "make the table blue")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("remove the ball", f"a {BALL} shows where none should"),
        ("make the cube blue", f"the large blue rubber cube looks like a {CUBE}"),
        ("move the cube to the left", f"the {CUBE} cannot be seen"),
    ],
)
def test_a_change_that_did_not_happen_fails_its_check(model, pair, monkeypatch, text, reason):
    monkeypatch.setattr(Retoucher, "apply", lambda self, *_: self.layers.picture.clone())
    result = model.edit(pair, text, retries=0)
    assert not result.ok
    assert reason in result.check.reason


def test_an_empty_floor_can_be_furnished(model):
    empty = model.edit(model.generate("a cube")[0].image, "remove everything")
    assert empty.ok
    assert not model.describe(empty.image).objects
    assert model.edit(empty.image, "a red cube left of a blue ball").ok


def test_a_large_picture_keeps_its_size_and_far_pixels(model, pair):
    large = pair.resize((1100, 1100), Image.Resampling.BICUBIC)
    result = model.edit(large, "make the ball green")
    assert result.ok
    assert result.image.size == large.size
    assert not differs(large, result.image)[:, :450].any()
