from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wellposed
from wellposed.evaluation.relations.testsets import TRUTH, truths_from
from wellposed.io.files import locked
from wellposed.language import labels
from wellposed.language.consistency import require_possible
from wellposed.language.variations import keeping
from wellposed.pixels.presets import PRESETS
from wellposed.worlds import catalog, make
from wellposed.worlds.catalog import load_world
from wellposed.worlds.catalog.clevr import PAINTS, WORLD
from wellposed.worlds.looks import Camera
from wellposed.worlds.world import MARGIN


def test_relations_by_hand():
    positions = np.array([[0, 0, 0.5], [0, 0, 1.5], [2, 0.1, 0.5], [-2, 3, 0.5]])
    stacks = np.array([0, 0, 1, 2])
    table = WORLD.relations(positions, stacks == stacks[:, None])
    names = np.array(["left", "right", "front", "behind", "below", "above"])
    assert [" ".join(names[row]) for row in table[1]] == ["above", "", "left", "right front"]


def test_other_relations_by_hand():
    """Small spheres, which are 1 wide. The last is on the first."""
    positions = np.array([[-3, 0, 0.5], [-1.1, 0, 0.5], [3, 0.3, 0.5], [0, -2, 0.5], [-3, 0, 1.5]])
    pixels = WORLD.studio.camera.project(positions)[:, :2]
    facts = WORLD.facts(WORLD.layout([(1, 0, 0, 0)] * 5, pixels, positions, WORLD.same_stack(positions)))
    holding = {name: np.argwhere(table).tolist() for name, table in facts.items()}
    assert holding["near"] == [[0, 1], [1, 0]]
    assert [pair for pair in holding["far"] if pair[0] < pair[1]] == [[0, 2], [1, 2], [2, 3], [2, 4], [3, 4]]
    assert holding["between"] == [[1, 0, 2], [1, 2, 0]]
    places = {name: np.flatnonzero(facts[name]).tolist() for name in WORLD.vocabulary.relations_of(1)}
    assert places == {
        "on the left": [0, 4],
        "on the right": [2],
        "in the middle": [1],
        "at the front": [3],
        "at the back": [],
    }


def test_more_labels_are_true_and_leave_the_papers_alone(rendered, clevr):
    data, truth = (np.load(folder / "train.npz") for folder in (rendered, rendered / "truth"))
    whole = labels.decode(data["labels"], clevr, data["more_labels"])
    truths = truths_from(WORLD, [truth[key] for key in TRUTH])
    assert all(scene.accepts(caption, MARGIN) for scene, caption in zip(truths, whole))
    assert {len(fact.arguments) for caption in whole for fact in caption.facts} == {1, 2, 3}
    papers = labels.decode(data["labels"], labels.directed_only(clevr), data["more_labels"])
    assert papers == [keeping(caption, labels.directed(clevr)) for caption in whole]
    with pytest.raises(wellposed.InputError, match=r"more_labels\[0, 0, 0\] is 14"):
        labels.decode(data["labels"], clevr, np.full_like(data["more_labels"], 14))


def test_a_folder_takes_one_run_at_a_time(tmp_path):
    with locked(tmp_path), pytest.raises(wellposed.InputError, match="Another run"):
        wellposed.make_clevr(tmp_path, 10)


@pytest.mark.parametrize("axis", [1, 2])
def test_unproject_inverts_project(axis):
    points = np.random.default_rng(0).uniform(-3, 3, (20, 3))
    assert np.allclose(Camera().unproject(Camera().project(points)[:, :2], points[:, axis], axis), points)


def test_true_descriptions_are_never_called_impossible(clevr):
    for index in range(100):
        description = make.sample_example(WORLD, 5, 8, index)[1]
        require_possible(description, clevr, 5)
        assert len(set(description.facts)) == 8


@pytest.mark.parametrize("row", range(1, 9))
def test_labels_agree_with_the_truth(rendered, clevr, row):
    data, truth = (np.load(folder / f"test_{row}R.npz") for folder in (rendered, rendered / "truth"))
    assert sorted(data) == ["ims", "labels"]
    assert data["ims"].shape == (10, 128, 128, 3) and data["labels"].shape == (10, row, 11)
    for index, description in enumerate(labels.decode(data["labels"], clevr)):
        slots = [
            truth["attributes"][index].tolist().index(list(clevr.indices(t))) for t in description.objects
        ]
        stacks = truth["stack"][index]
        table = WORLD.relations(truth["position"][index], stacks == stacks[:, None])
        assert all(
            table[*f.renumbered(slots).arguments, clevr.relation_index[f.predicate]]
            for f in description.facts
        )


def test_objects_are_where_the_truth_says(rendered):
    pictures = np.load(rendered / "train.npz")["ims"]
    truth = np.load(rendered / "truth" / "train.npz")
    hits = []
    for index, slot in np.argwhere(np.isin(truth["attributes"][..., 2], [1, 2, 3])):
        x, y = truth["pixel"][index, slot].astype(int)
        hits.append(pictures[index, y, x].argmax() == np.argmax(PAINTS[truth["attributes"][index, slot, 2]]))
    assert len(hits) > 20 and np.mean(hits) > 0.9


def test_rendering_resumes_to_the_same_data(rendered, tmp_path, monkeypatch):
    starts = []
    render = make.render_examples

    def interrupted(world, seed, row, indices, **look):
        starts.append(indices.start)
        if len(starts) == 2:
            raise KeyboardInterrupt
        return render(world, seed, row, indices, **look)

    monkeypatch.setattr(make, "SHARD", 10)
    monkeypatch.setattr(make, "render_examples", interrupted)
    with pytest.raises(KeyboardInterrupt):
        wellposed.make_clevr(tmp_path, 15, test_size=0, seed=77)
    with pytest.raises(wellposed.InputError, match="other settings"):
        wellposed.make_clevr(tmp_path, 15, test_size=0, seed=78)
    wellposed.make_clevr(tmp_path, 15, test_size=0, seed=77)
    assert starts == [0, 10, 10]
    resumed, whole = (np.load(folder / "train.npz") for folder in (tmp_path, rendered))
    assert np.array_equal(resumed["labels"], whole["labels"][:15])
    assert np.array_equal(resumed["more_labels"], whole["more_labels"][:15])
    assert np.abs(resumed["ims"].astype(int) - whole["ims"][:15]).max() <= 1


@pytest.mark.parametrize("name", ["clevr", "rooms", "blocks"])
def test_a_judge_that_saw_the_truth_would_agree_with_it(name):
    world = load_world(name)
    for index in range(60):
        scene, description = make.sample_example(world, 5, 3, index)
        positions = np.array([solid.position for solid in scene.solids])
        assert np.array_equal(world.relations(positions, world.same_stack(positions)), world.truth(scene))
        attributes = [solid.attributes for solid in scene.solids]
        assert world.is_physical(attributes, positions)
        assert not world.is_physical(attributes, positions + np.array([0, 0, 0.4]))
        require_possible(description, world.vocabulary)


@pytest.mark.parametrize(("name", "width"), [("rooms", 11), ("blocks", 3), ("toys", 11)])
def test_other_worlds_write_the_papers_labels(name, width):
    world = load_world(name)
    arrays = make.render_examples(world, 5, 3, range(4), varied=True)
    assert arrays["ims"].shape == (4, 128, 128, 3) and arrays["labels"].shape == (4, 3, width)
    for index, description in enumerate(labels.decode(arrays["labels"], world.vocabulary)):
        assert description == make.sample_example(world, 5, 3, index, varied=True)[1]


def test_blocks_labels_are_colour_relation_colour():
    words = load_world("blocks").vocabulary
    texts = [words.text(d) for d in labels.decode(np.array([[0, 1, 3], [2, 0, 1], [1, 2, 4]]), words)]
    assert texts == ["a red cube above a yellow cube", "a blue cube below a green cube", "a green cube"]
    assert words.text(labels.decode(np.array([[0, 0, 0, 0, 3, 1, 1]]), words)[0]) == texts[0]
    with pytest.raises(wellposed.InputError, match=r"labels\[0, 1\] is 3"):
        labels.decode(np.array([[0, 3, 1]]), words)


def test_rooms_labels_are_igibsons():
    words = load_world("rooms").vocabulary
    rows = np.array([[1, 0, 4, 2, 0, 0, 0, 2, 1, 1, 3], [3, 0, 0, 0, 0, 4, 1, 5, 3, 2, 6]])
    assert [words.text(d) for d in labels.decode(rows, words)] == [
        "a large garden walnut wood coffee table behind a large red leather sofa",
        "a large blue fabric stool",
    ]


def test_a_world_is_one_file(run, tmp_path, monkeypatch):
    """The manual's example."""
    manual = (Path(__file__).parents[2] / "docs" / "worlds.md").read_text()
    (tmp_path / "marbles.py").write_text(manual.split("```python\n")[1].split("```")[0])
    monkeypatch.setattr(catalog, "__path__", [*catalog.__path__, str(tmp_path)])
    monkeypatch.setitem(PRESETS, "small", replace(PRESETS["small"], sampling_steps=2, editing_steps=2))
    assert run(*"data marbles -n 20 --test-size 2 -o data".split())[0] == 0
    assert run(*"train data --engine pixels --effort 0.001 -o model".split())[0] == 0
    assert run(*"train-judge data --from-truth --effort 0.0001 -o judge".split())[0] == 0
    status, out, _ = run(*"eval relations --model model --data data --judge judge --no-frechet".split())
    assert status == 0 and "generation 3 n 2" in " ".join(out.split())


def test_the_size_changes_the_pictures_and_not_the_scenes(rendered, tmp_path):
    wellposed.make_data("clevr", tmp_path, 10, test_size=0, seed=77, size=64, samples=4)
    small, usual = (np.load(folder / "train.npz") for folder in (tmp_path, rendered))
    assert (small["labels"] == usual["labels"][:10]).all()
    reduced = usual["ims"][:10].reshape(10, 64, 2, 64, 2, 3).mean((2, 4))
    assert np.abs(small["ims"] - reduced).mean() < 3
    with pytest.raises(wellposed.InputError, match="64 to 1024 px"):
        wellposed.make_data("clevr", tmp_path / "huge", 10, size=5000)
