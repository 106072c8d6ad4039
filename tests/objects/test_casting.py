"""The choice of unsaid attributes. The matcher, which shares no code with it, says whether it is right."""

import numpy as np
import pytest

import wellposed
from wellposed.core.matching import Matcher
from wellposed.core.scene import Finding, Scene, SeenObject
from wellposed.language.description import BIGGER, COUNTED, SMALLER, Count, Description, Fact, Thing
from wellposed.objects.casting import cast

ANY = Thing()
CUBE = Thing((("shape", "cube"),))
BALL = Thing((("shape", "sphere"),))
RED = Thing((("color", "red"),))


def chosen(model, description, seed=0):
    return cast(model.examples, description, np.random.default_rng(seed), 8)


@pytest.mark.parametrize(
    ("description", "objects"),
    [
        (Description((CUBE._replace(excluded=(("color", "red"), ("size", "small"))),)), 1),
        (Description((CUBE, BALL), (Fact(BIGGER, (0, 1)), Fact("same color", (0, 1)))), 2),
        (Description((CUBE, BALL), (Fact(SMALLER, (0, 1), True), Fact("same material", (0, 1), True))), 2),
        (Description((), counts=(Count(CUBE, 3, 3), Count(RED, 2), Count(BALL, 1, 1))), 4),
        (Description((ANY,) * 8, counts=(Count(CUBE, 0, 0), Count(RED, 7, 7))), 8),
        (Description((CUBE,), counts=(Count(BALL, 2, 2, (Fact(BIGGER, (COUNTED, 0)),)),)), 3),
        (Description((), counts=(Count(BALL, 0, 0),)), 1),
        (Description((), counts=(Count(ANY, 0, 0),)), 0),
    ],
)
def test_the_logic_holds_with_as_few_objects_as_will_do(model, description, objects):
    for seed in range(5):
        kinds = [model.vocabulary.thing(kind).values for kind in chosen(model, description, seed).attributes]
        seen = [
            SeenObject(dict(kind), 0, 0, (0, 0, 0, 0), dict.fromkeys(kind, Finding(True, 0)))
            for kind in kinds
        ]
        assert Matcher(Scene(tuple(seen)), model.vocabulary).check(description).holds
        assert len(seen) == objects


def test_a_count_of_objects_in_a_place_becomes_facts(model):
    behind = Count(BALL, 2, 2, (Fact("behind", (COUNTED, 0)),))
    description = Description((CUBE, BALL, BALL, BALL), (Fact("behind", (3, 0)),), (behind,))
    expected = {Fact("behind", (3, 0)), Fact("behind", (1, 0)), Fact("behind", (2, 0), True)}
    assert set(chosen(model, description).facts) == expected


@pytest.mark.parametrize(
    "description",
    [
        Description((ANY,) * 3, (Fact(BIGGER, (0, 1)), Fact(BIGGER, (1, 2)))),
        Description((), counts=(Count(CUBE, 5), Count(BALL, 5))),
        Description(
            (CUBE, BALL), (Fact("above", (1, 0)),), (Count(BALL, 0, 0, (Fact("above", (COUNTED, 0)),)),)
        ),
    ],
)
def test_what_no_choice_can_meet_is_refused(model, description):
    with pytest.raises(wellposed.ImpossibleDescription):
        chosen(model, description)


def test_no_objects_is_an_empty_floor(model):
    (result,) = model.generate(Description((), counts=(Count(ANY, 0, 0),)))
    assert result.ok and model.describe(result.image).objects == ()


def test_a_world_that_never_repeats_a_kind_gets_no_repeats():
    blocks = wellposed.load("blocks", device="cpu")
    red_cube = Thing((*CUBE.values, *RED.values))
    for seed in range(10):
        assert len(set(chosen(blocks, Description((CUBE, CUBE, CUBE, red_cube)), seed).attributes)) == 4
