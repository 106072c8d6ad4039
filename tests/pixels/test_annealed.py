"""The annealed preset: its energies, its likelihood and its training."""

import math
from dataclasses import replace

import flat
import pytest
import torch

import wellposed
from wellposed.fitting.trainer import seeded
from wellposed.language.labels import directed_only
from wellposed.language.parser import parse
from wellposed.pixels.annealed.engine import AnnealedEngine
from wellposed.pixels.annealed.relations import ANCHOR, Cells, Relations
from wellposed.pixels.presets import PRESETS

TINY = replace(
    PRESETS["annealed"],
    side=20,
    filters=4,
    relation_filters=4,
    steps=2,
    batch=3,
    relation_batch=2,
    review_size=1,
    sampling_steps=2,
)


@pytest.fixture(scope="module")
def words(clevr):
    return directed_only(clevr)


@pytest.fixture(scope="module")
def by_hand(words):
    """A network, and two cells: a red cube that is left of and behind a blue sphere."""
    relations = Relations(words, 4, 0.0)
    things = [parse(f"a small {name}", words) for name in ("red metal cube", "blue rubber sphere")]
    values = relations.embed(things)[:, : relations.coder.width]
    related = torch.zeros(len(words.relations), 2, 2)
    for name in ("left", "behind"):
        related[words.relation_index[name], 0, 1] = 1
        related[words.relation_index[words.opposite[name]], 1, 0] = 1
    return relations, Cells(torch.zeros(1, 2), -30 * (1 - values[None]), related[None])


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("a red cube left of a blue sphere", 1),
        ("a sphere right of a cube", 1),
        ("a small object", 2),
        ("a red cube right of a blue sphere", 0),
        ("a green cube left of a blue sphere", 0),
    ],
)
def test_an_energy_is_minus_the_log_of_how_often_the_relation_shows(by_hand, words, text, times):
    relations, cells = by_hand
    energy = relations.energies(cells, relations.embed([parse(text, words)])[None])
    assert math.exp(-energy) == pytest.approx(times, abs=1e-6)


def test_a_caption_is_one_draw_from_the_pairs_in_its_relation(by_hand, words):
    relations, cells = by_hand
    caption = parse("a small red metal cube left of a small blue rubber sphere", words)
    of_objects = math.log(2) + 0.1 * (math.log(2) - 1.2) ** 2
    surprise = relations.surprise(cells, relations.embed([caption])[None])
    assert surprise == pytest.approx(of_objects + ANCHOR * math.log(2) ** 2, abs=1e-4)  # there is one pair


def test_relations_add_up_and_the_shared_part_counts_once(words, monkeypatch):
    monkeypatch.setattr("wellposed.pixels.annealed.layers.has_bfloat16", lambda device: False)
    with seeded("sum"):
        engine = AnnealedEngine(words, (20, 12), replace(TINY, limit=math.inf)).eval()
        picture = torch.rand(1, 3, 12, 20)
    text = "a red cube left of a blue sphere. the sphere behind a green cylinder"
    conditions, owner = engine.conditions([parse(text, words)], False)

    def gradient(rows):
        x = picture.clone().requires_grad_()
        return torch.autograd.grad(engine.energy(conditions[rows], owner[rows])(x, 0.5).sum(), x)[0]

    first = gradient([0, 0]) - gradient([0])
    assert first.norm() > 1e-3
    assert (gradient([0, 1]) - gradient([1]) - first).norm() < 0.01 * first.norm()


def test_a_run_is_saved_whole_and_can_be_trained_further(tmp_path):
    data = flat.write(tmp_path / "data", 24)

    def train(name, preset=TINY, **options):
        return wellposed.train(data, tmp_path / name, engine="pixels", preset=preset, device="cpu", **options)

    first = train("first")
    assert first.engine.preset == TINY
    further = train("further", replace(TINY, rate=0.0), start=tmp_path / "first", seed=1)
    assert torch.equal(further.engine.denoiser.out.weight, first.engine.denoiser.out.weight)
    assert further.info["started_from"]["steps"] == 2
    with pytest.raises(wellposed.InputError, match="same attributes and relations"):
        train("other", start="blocks-pixels")
    with pytest.raises(wellposed.InputError, match="go with --preset annealed"):
        train("other", "small", start=tmp_path / "first")
    with pytest.raises(wellposed.InputError, match="not for --preset annealed"):
        train("other", embedding="sentence")
