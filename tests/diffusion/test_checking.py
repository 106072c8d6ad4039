"""Steered pictures in the retry loop, with a detector whose findings are given."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tiny
from PIL import Image

import wellposed
from wellposed import DiffusionModel, InputError
from wellposed.evaluation.steering import cases, visor
from wellposed.photos import detectors

TEXT = "a cat left of a dog"
RIGHT = {"cat": 2, "dog": 9}
SWAPPED = {"cat": 9, "dog": 2}
LONE = {"cat": 2}


class Scripted:
    def __init__(self, findings):
        self.findings = list(findings)
        self.asked = []

    def read(self, images, things):
        self.asked += [cases.name_of(thing) for thing in things[0]]
        found = self.findings.pop(0) if things[0] else {}
        boxes = [visor.seen_box(name, 0.9, (x - 1, 0, x + 1, 2)) for name, x in found.items()]
        return [visor.scene_of(boxes)]


@pytest.fixture(scope="module")
def pipe():
    return tiny.pipeline("sd2")


def checked_by(pipe, *findings):
    checker = wellposed.load("photos", device="cpu")
    checker.reader.read = (script := Scripted(findings)).read
    return DiffusionModel(pipe, checker=checker), script


def test_a_misplaced_thing_is_steered_harder_and_a_missing_one_only_drawn_again(pipe):
    model, _ = checked_by(pipe, SWAPPED, LONE, RIGHT, RIGHT)
    (drawn,) = model.generate(TEXT, steps=2, seed=4)
    assert (drawn.ok, drawn.checked, drawn.tries, drawn.strength, drawn.seed) == (True, True, 3, 1.5, 4)
    (first,) = model.generate(TEXT, steps=2, seed=4)
    assert first.first is None and drawn.first == first.image != drawn.image


def test_after_the_last_retry_the_nearest_miss_is_kept_and_fails(pipe):
    model, _ = checked_by(pipe, LONE, SWAPPED, LONE)
    drawn = model.edit(Image.new("RGB", (16, 16)), TEXT, steps=3, retries=2)
    assert (drawn.ok, drawn.checked, drawn.tries) == (False, True, 3)
    assert "to the right of" in drawn.check.reason


def test_with_nothing_steered_or_checking_off_no_picture_is_read(pipe):
    model, script = checked_by(pipe)
    for text, options in [("a cat", {}), (TEXT, {"steering": 0}), (TEXT, {"check": False})]:
        (drawn,) = model.generate(text, steps=2, **options)
        assert drawn.ok and not drawn.checked and bool(drawn.unchecked) == ("check" in options)
    assert not script.asked


def test_words_that_the_checker_cannot_judge_are_left_out_and_named(pipe, caplog):
    model, script = checked_by(pipe, {"teddy bear": 2, "man": 9})
    (drawn,) = model.generate("a fluffy teddy bear left of a blue man", steps=2)
    assert drawn.checked and drawn.ok and script.asked == ["teddy bear", "man"]
    assert drawn.unjudged == ("fluffy", "blue") and drawn.notes["unjudged"] == "fluffy, blue"
    assert 'leaves out "fluffy" and "blue"' in caplog.text


def test_things_that_only_such_words_tell_apart_are_unchecked(pipe):
    (drawn,) = checked_by(pipe)[0].generate("an old cat left of a young cat", steps=2)
    assert not drawn.checked and drawn.unchecked == 'The checker cannot tell "old cat" from "young cat".'


def test_with_no_detector_the_picture_is_said_to_be_unchecked(run, families, monkeypatch, caplog):
    def absent(name, *_):
        raise InputError(f"{name} cannot be fetched.")

    monkeypatch.setattr(detectors, "fetch", absent)
    assert run("generate", TEXT, "--model", families["sd2"], "--steps", 2, "-n", 2, "-o", "out")[0] == 0
    assert caplog.text.count("unchecked, so it may be wrong. google/owlvit-base-patch32 cannot") == 1
    assert "cannot be fetched" in Image.open("out/00001.png").text["unchecked"]


def test_the_orchard_checks_its_own_pictures(run, orchard):
    line = "generate", "a plum and a lemon, ripe", "--steer", "a plum above a lemon", "--model", "orchard"
    status, _, errors = run(*line, "-o", "a.png")
    assert status == 0 and "Read as: a plum above a lemon" in errors
    assert orchard.checker.check("a.png", "a plum above a lemon")
    assert not orchard.checker.check("a.png", "a plum below a lemon")
    crowd = "four plums above four lemons"
    status, _, errors = run("generate", crowd, *line[4:], "--steps", 2, "--retries", 1, "-o", "b.png")
    assert status == 1 and "fails its check after 2 tries" in errors
    assert json.loads(run("parse", *line[1:], "--json")[1])["relations"][0]["relation"] == "above"
    status, _, errors = run("generate", "a cat under a table", "--model", "orchard", "-o", "c.png")
    assert status == 2 and 'does not know "cat" and "table"' in errors


def test_a_group_that_is_steered_as_one_is_still_counted(orchard):
    (drawn,) = orchard.generate("nine apples left of a pear", retries=0)  # it draws four fruits at most
    assert drawn.checked and not drawn.ok and "apples" in drawn.check.reason


def test_the_command_draws_the_same_without_the_slow_imports(orchard, tmp_path):
    text = "a plum left of a lemon"
    script = "import sys, wellposed.cli; wellposed.cli.main(); assert 'torch._dynamo' not in sys.modules"
    line = [sys.executable, "-c", script, "generate", text, "--model", "orchard", "-o", tmp_path / "a.png"]
    subprocess.run(line, check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    assert abs(np.asarray(Image.open(tmp_path / "a.png"), int) - orchard.generate(text)[0].image).max() <= 1
