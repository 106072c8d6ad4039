import math
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest

from wellposed import InputError
from wellposed.core import assignment
from wellposed.core.matching import Matcher
from wellposed.core.scene import Finding, Scene, SeenObject
from wellposed.language.description import BIGGER, COUNTED, SMALLER, Count, Description, Fact, Thing
from wellposed.language.vocabulary import Vocabulary

WORDS = Vocabulary.from_json(
    {
        "attributes": {"shape": ["cube"], "size": ["small", "large"], "color": ["red", "green"]},
        "relations": ["left of", "right of", "near", "between", "in the middle"],
        "opposites": [["left of", "right of"]],
        "arity": {"between": 3, "in the middle": 1},
    }
)
ANY = Thing()
RED = Thing((("color", "red"),))
GREEN = Thing((("color", "green"),))


def seen(color, size="small", chance=0.9):
    findings = {
        (attribute, value): Finding(value == own, -math.log(chance if value == own else 1 - chance))
        for attribute, own in (("size", size), ("color", color))
        for value in WORDS.attributes[attribute]
    }
    return SeenObject({"size": size, "color": color}, 0, 0, (0, 0, 1, 1), findings)


def row(*objects):
    """Objects from left to right, each near its neighbours."""
    gap = np.arange(len(objects)) - np.arange(len(objects))[:, None]
    odds = {"left of": 3.0 * np.sign(gap), "right of": -3.0 * np.sign(gap), "near": 3 * (1.5 - abs(gap))}
    return Matcher(Scene(objects, odds), WORDS)


def random_case(rng):
    objects = [seen(rng.choice(["red", "green"]), chance=rng.uniform(0.6, 1)) for _ in range(rng.integers(6))]
    odds = {name: rng.normal(0.5, 2, [len(objects)] * WORDS.arity.get(name, 2)) for name in WORDS.relations}
    things = [[ANY, ANY, RED, GREEN][index] for index in rng.integers(4, size=rng.integers(1, 5))]
    facts = [
        Fact(name, tuple(rng.permutation(len(things))[: odds[name].ndim].tolist()), rng.random() < 0.2)
        for name in rng.choice(list(odds), rng.integers(4)).tolist()
        if odds[name].ndim <= len(things)
    ]
    counts = [Count(RED, 0, 0, (Fact("near", (COUNTED, 0)),))] if rng.random() < 0.2 else []
    return Matcher(Scene(tuple(objects), odds), WORDS), Description(
        tuple(things), tuple(facts), tuple(counts)
    )


def brute_force(matcher, description):
    outcomes = []
    for chosen in product(range(matcher.absent + 1), repeat=len(description.objects)):
        present = [index for index in chosen if index != matcher.absent]
        if len(set(present)) == len(present):
            own = [matcher.fits(thing)[index] for thing, index in zip(description.objects, chosen)]
            rest = [matcher.fact(fact, fact.renumbered(chosen).arguments) for fact in description.facts]
            rest += [matcher.count(count, chosen) for count in description.counts]
            failures = [sum(not finding.holds for finding in part) for part in (own, rest)]
            outcomes.append((*failures, sum(finding.energy for finding in own + rest)))
    missing, false, energy = min(outcomes)
    return not missing and not false, energy


def test_small_cases_agree_with_brute_force(monkeypatch):
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(300):
        matcher, description = random_case(rng)
        holds, energy = brute_force(matcher, description)
        assert matcher.assign(description).finding == (holds, pytest.approx(energy, abs=1e-4))
        with monkeypatch.context() as hurried:  # the verdict stays exact when the first search runs out
            hurried.setattr(assignment, "MOST_COSTS", 0)
            assert matcher.assign(description).finding.holds == holds
        verdicts.append(holds)
    assert 60 < sum(verdicts) < 240


def test_word_order_does_not_matter():
    matcher = row(seen("green"), *[seen("red")] * 7)
    assert all(matcher.check(Description(things)) for things in set(permutations([ANY] * 5 + [GREEN])))
    assert not matcher.check(Description((GREEN, *[ANY] * 5, GREEN)))


@pytest.mark.parametrize(
    ("things", "facts", "holds"),
    [
        ([ANY] * 16, [Fact("left of", (i, i + 1)) for i in range(15)], True),
        ([ANY] * 16, [Fact("near", (i, i + 1)) for i in range(15)], True),
        ([ANY] * 16, [Fact("near", (i, (i + 1) % 15)) for i in range(15)], False),
        ([ANY] * 16, [Fact("near", (i, j), True) for i, j in permutations(range(12), 2)], True),
        ([RED] * 13 + [ANY] * 3, [], False),
        ([RED] * 13 + [ANY] * 3, [Fact("left of", (i, 15)) for i in range(15)], False),
    ],
)
def test_crowds_at_the_limits(things, facts, holds):
    matcher = row(*[seen("red"), seen("green")] * 12)
    assert matcher.check(Description(tuple(things), tuple(facts))).holds == holds


def test_a_search_that_would_not_end_is_refused(monkeypatch):
    monkeypatch.setattr(assignment, "MOST_TESTS", 50_000)
    apart = tuple(Fact("near", (i, j), True) for i, j in permutations(range(13), 2) if (i, j) != (0, 5))
    with pytest.raises(InputError, match="too many ways"):
        row(*[seen("red")] * 24).check(Description((ANY,) * 13, (*apart, Fact("left of", (3, 7)))))


def test_counts_have_the_binomial_energy():
    matcher = row(seen("red"), seen("red"), seen("green"))
    exactly_two = 0.9 * 0.9 * 0.9 + 2 * 0.9 * 0.1 * 0.1
    assert matcher.count(Count(RED, 2, 2), ()) == (True, pytest.approx(-math.log(exactly_two)))
    (verdict,) = matcher.check(Description((), counts=(Count(RED, 0, 0),))).verdicts
    assert (verdict.holds, verdict.objects) == (False, (0, 1))
    assert verdict.energy == pytest.approx(-math.log(0.1 * 0.1 * 0.9))


def test_comparisons_and_exclusions():
    matcher = row(seen("red", "large"), seen("green"), seen("red"))
    assert matcher.fact(Fact(BIGGER, ()), (0, 1)) == (True, pytest.approx(-math.log(0.81)))
    assert [matcher.fact(Fact(SMALLER, ()), pair).holds for pair in ((1, 0), (0, 1), (1, 2))] == [
        True,
        False,
        False,
    ]
    assert matcher.fact(Fact("same color", ()), (0, 2)) == (True, pytest.approx(-math.log(0.82)))
    assert matcher.fact(Fact("same color", (), negated=True), (0, 1)).holds
    assert matcher.assign(Description((Thing(excluded=RED.values),))).objects == (1,)


def test_a_failure_says_what_is_true_instead():
    matcher = row(seen("red"), seen("green"))
    check = matcher.check(Description((GREEN, RED), (Fact("left of", (0, 1)),)))
    assert check.reason == "the green object is right of the red object"
    assert row(seen("red")).check(Description((GREEN,))).reason == "no green object found"


def test_a_crowd_is_told_by_neighbours_and_a_small_scene_whole():
    def first_phrase(count):
        scene = row(*(replace(seen("red"), x=index) for index in range(count))).scene
        return scene.in_words(WORDS)[0][1][0]

    assert first_phrase(7) == "left of 1, 2, 3, 4, 5, 6"
    assert first_phrase(20) == "left of 1, 2, 3, 4"


def test_several_alike_things_share_one_verdict():
    (verdict,) = row(seen("red")).check(Description((RED, RED))).verdicts
    assert (verdict.statement, verdict.holds) == ("2 red objects", False)
