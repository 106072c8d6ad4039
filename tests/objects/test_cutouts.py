"""Hollow, nested, overlapping and thin things. `benchmarks/nested.py` measures a whole training."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import wellposed
from benchmarks import nested
from wellposed.core.datasets import Dataset, load_dataset
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.language.drafting import draft
from wellposed.language.parser import parse
from wellposed.nn.layers import to_float
from wellposed.nn.resampling import cut
from wellposed.objects.engine import Engine
from wellposed.objects.learning import cutting, tracing
from wellposed.objects.learning.corpus import Corpus, around
from wellposed.objects.model import ObjectModel

CPU = torch.device("cpu")
CAPTION = "a red disc inside a blue ring"
WORDS = draft([CAPTION])


def picture(*things):
    rng = np.random.default_rng(0)
    shapes = [
        nested.Shape(noun, color, nested.stencil(rng, noun, np.array(centre, float), half))
        for color, noun, centre, half in things
    ]
    return nested.picture_of(rng, shapes)


def corpus_of(disc_offset):
    """Small pictures of a ring, and of a disc so far to the right of its centre."""
    pictures = []
    for x, y in np.random.default_rng(0).uniform(20, 44, (20, 2)):
        drawn = picture(("blue", "ring", (x, y), 16), ("red", "disc", (x + disc_offset, y), 4))
        pictures.append(np.asarray(drawn)[:64, :68])
    corpus = Corpus([Dataset(np.stack(pictures), [parse(CAPTION, WORDS)] * 20)], WORDS, CPU)
    return corpus, cutting.background_of(corpus)


@pytest.mark.parametrize(
    ("noun", "radius"), [("disc", 20), ("ring", 20), ("frame", 40 / math.sqrt(math.pi)), ("bar", 20 / 1.3)]
)
def test_a_box_takes_in_holes_and_ends(noun, radius):
    mask = nested.stencil(np.random.default_rng(0), noun, np.array([50.0, 60.0]), 20) > 0.5
    x, y, log_radius = cutting.box_of(mask)
    assert (x, y, math.exp(log_radius)) == pytest.approx((50, 60, radius), abs=0.5)


def test_only_flat_things_that_stand_apart_are_cut_out(rendered, clevr):
    assert cutting.suits_cutting(*corpus_of(0))
    assert not cutting.suits_cutting(*corpus_of(15))  # they always touch
    renders = Corpus([load_dataset(rendered, clevr)], clevr, CPU)
    assert not cutting.suits_cutting(renders, cutting.background_of(renders))


def test_things_with_one_centre_are_found_apart(tmp_path):
    corpus, background = corpus_of(0)
    cutouts = cutting.Cutouts.of(cutting.pieces_of(corpus, background))
    is_ring = cutouts.boxes[:, 2].exp() > 10
    assert is_ring.sum() == (~is_ring).sum() == 20
    with seeded(0):
        engine = Engine(WORDS, (128, 128), octaves=3)
    engine.background = background
    loss = tracing.spotting_loss(engine, cutouts, is_ring.long()[:, None].expand(-1, 2))
    Trainer(tmp_path, [Stage("spot", 90, 1.5e-2)], 0).fit("spot", engine.finder, loss)
    test = picture(("blue", "ring", (30, 34), 16), ("red", "disc", (30, 34), 4))
    with torch.no_grad():
        _, boxes, scores = engine.finder.find(to_float(torch.tensor(np.array(test)[None, :64, :68])), 2, 0.12)
    found = {tuple(kind): box for kind, box in zip(engine.coder.best(scores).tolist(), boxes.tolist())}
    for kind, radius in (((0, 0), 4.3), ((1, 1), 16)):
        assert found[kind][:2] == pytest.approx([30, 34], abs=3)
        assert found[kind][2] == pytest.approx(math.log(radius), abs=0.3)


def test_a_crop_of_a_window_equals_that_of_the_picture():
    pictures = torch.randint(256, (2, 90, 128, 3), dtype=torch.uint8)
    boxes = torch.tensor([[3.0, 80.2, 1.5], [60.7, 40.0, 2.4], [125.0, 2.0, 2.0]])
    owner = torch.tensor([0, 1, 1])
    whole = cut(to_float(pictures[owner]), boxes, 2.2, 32)
    assert torch.allclose(cut(*around(pictures, owner, boxes, 2.2, CPU), 2.2, 32), whole, atol=1e-4)


def test_a_relation_that_needs_contact_is_false_without_it(model, monkeypatch):
    layout = model.generate("a large red cube left of a large blue ball")[0].layout
    column = model.vocabulary.relations_of(2).index("left")

    def holds(gap):
        boxes = torch.tensor([[50, 64, 2.3], [50 + gap, 64, 2.3]])
        return bool(model.engine.reading_of(layout._replace(boxes=boxes)).odds[0, 1, column] > 0)

    assert holds(14) and holds(40)
    monkeypatch.setattr(model.engine, "tuning", replace(model.engine.tuning, contacts={"left": 15.0}))
    assert holds(14) and not holds(40)


def test_octaves_and_contacts_are_saved_and_older_models_have_neither(model, tmp_path):
    engine = Engine(WORDS, (128, 128), octaves=3).eval()
    engine.tuning = replace(engine.tuning, contacts={"in": 9.0})
    fresh = ObjectModel(engine)
    fresh.domain = model.domain
    fresh.save_pretrained(tmp_path)
    opened = wellposed.load(tmp_path, device="cpu").engine
    assert (opened.finder.octaves, opened.tuning.contacts) == (3, {"in": 9.0})
    assert [*model.settings()] == ["tuning"] and "contacts" not in model.settings()["tuning"]


@pytest.mark.parametrize(
    ("other", "true"),
    [
        (("frame", (64, 64), 22), {"inside"}),
        (("frame", (84, 64), 20), {"overlapping", "left of"}),
        (("frame", (64, 100), 15), {"above"}),
        (("ring", (64, 64), 22), set()),  # no frame is there
    ],
)
def test_the_benchmarks_judge(other, true):
    drawn = picture(("blue", *other), ("red", "disc", (64, 64), 8))
    said = {
        name for name in nested.RELATIONS if nested.judge(drawn, ("red", "disc"), name, ("blue", "frame"))
    }
    assert said == true
