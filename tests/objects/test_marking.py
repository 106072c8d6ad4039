from dataclasses import replace

import pytest
import torch

import wellposed
from wellposed.core.datasets import load_dataset
from wellposed.nn.layers import to_float
from wellposed.objects.learning.marking import Mark, mark_words


@pytest.mark.parametrize(
    ("cases", "hits", "chance", "verdict"),
    [
        (40, 38, 0.3, "learned"),
        (34, 0, 0.0, "not learned"),
        (40, 14, 0.3, "not learned"),
        (200, 170, 0.85, "not learned"),  # no better than chance
        (3, 3, 0.3, "unsure"),
        (3, 0, 0.3, "unsure"),
        (0, 0, 0.0, "unsure"),
    ],
)
def test_verdicts(cases, hits, chance, verdict):
    assert Mark(cases, hits, chance).verdict() == verdict


@pytest.fixture(scope="module")
def read(model, rendered):
    data = load_dataset(rendered, model.vocabulary)
    with torch.no_grad():
        return data, model.engine.read(to_float(torch.tensor(data.pictures)))


def failed(model, data, readings):
    marks = mark_words(model.engine, data, readings)
    return {word for word, row in marks.items() if row["verdict"] == "not learned"}


def test_a_good_model_fails_no_word(model, read):
    assert not failed(model, *read)


@pytest.mark.parametrize("odds", [-5.0, 5.0])
def test_a_relation_that_always_or_never_holds_is_not_learned(model, read, odds):
    data, readings = read
    readings = [replace(reading, odds=torch.full_like(reading.odds, odds)) for reading in readings]
    assert "far" in failed(model, data, readings)


def test_a_thing_of_which_only_a_part_is_painted_is_not_learned(model, read):
    data, readings = read
    smaller = torch.tensor([0, 0, -1.0])
    parts = [replace(r, objects=r.objects._replace(boxes=r.objects.boxes + smaller)) for r in readings]
    assert {"cube", "sphere", "cylinder"} <= failed(model, data, parts)


def test_words_that_were_not_learned_are_neither_drawn_nor_read(model):
    picture = model.generate("a red metal cube")[0].image
    fresh = wellposed.load("clevr", device="cpu")
    fresh.engine.tuning = replace(fresh.engine.tuning, unlearned=["metal", "near"])
    for refused in (
        lambda: fresh.generate("a shiny ball"),
        lambda: fresh.generate("a ball next to a cube"),
        lambda: fresh.check(picture, "a metal cube"),
        lambda: fresh.edit(picture, "make the cube metal"),
    ):
        with pytest.raises(wellposed.InputError, match="has not learned"):
            refused()
    assert "material" not in fresh.describe(picture).objects[0].attributes
    assert not any(("material", "metal") in kind.values for kind in fresh.kinds)
