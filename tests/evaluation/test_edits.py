from dataclasses import replace

import numpy as np
import pytest

from wellposed import InputError
from wellposed.evaluation.edits.originals import load_originals
from wellposed.evaluation.edits.protocol import evaluate_edits
from wellposed.evaluation.edits.requests import KINDS, Request, Requests, kinds_of
from wellposed.evaluation.edits.verdicts import Comparison
from wellposed.evaluation.judges.detector import Estimate
from wellposed.language.edits import Move
from wellposed.worlds.catalog import load_world

WORLD = load_world("clevr")
SIZE = (128, 128)


def scene(*places):
    positions = np.array([(x, y, 0.7) for x, y in places])
    pixels = WORLD.studio.camera.project(positions)[:, :2]
    kinds = [(0, 1, 1, 0), (1, 1, 2, 1), (2, 1, 3, 0)]
    return Estimate(WORLD, kinds, pixels, positions, WORLD.same_stack(positions))


BEFORE = scene((-2, 0), (2, 0), (0, 3))


def test_doing_nothing_meets_no_request():
    requests = Requests(BEFORE, kinds_of(BEFORE))
    for kind in KINDS.values():
        listed = list(kind(requests))
        assert listed
        assert not any(Comparison(request, BEFORE, BEFORE, SIZE).succeeded() for request in listed)


def test_a_move_must_show_and_leave_the_others_alone():
    request = Request((Move(0, "left"),))
    assert Comparison(request, BEFORE, scene((-3, 0), (2, 0), (0, 3)), SIZE).succeeded()
    assert not Comparison(request, BEFORE, scene((-2.3, 0), (2, 0), (0, 3)), SIZE).succeeded()
    assert not Comparison(request, BEFORE, scene((-3, 0), (1, 0), (0, 3)), SIZE).succeeded()
    recoloured = replace(scene((-3, 0), (2, 0), (0, 3)), attributes=[(0, 1, 5, 0), *BEFORE.attributes[1:]])
    assert not Comparison(request, BEFORE, recoloured, SIZE).succeeded()


def test_edits_of_renders_are_scored(model, rendered):
    scores = evaluate_edits(model, data=rendered, n=3, kinds=["remove", "recolour"])
    assert list(scores) == ["note", "judge", "remove", "recolour"]
    assert scores["remove"] == {"n": 3, "accuracy": 1, "physical": 1, "far_pixels": 1, "own_check": 1}
    with pytest.raises(InputError, match="move near"):
        evaluate_edits(model, kinds=["teleport"])


def test_the_judge_of_originals_finds_each_object_untold(shared):
    original = load_originals(shared / "clevr", WORLD)[2]
    assert [original.reads_withheld(index) for index in range(3)] == [True] * 3
    assert original.see(original.open()).attributes == original.kinds
