import ast
from pathlib import Path

import numpy as np
import pytest

import wellposed
from wellposed.language import labels
from wellposed.language.consistency import require_possible
from wellposed.worlds import make
from wellposed.worlds.clevr import PAINTS, relation_table
from wellposed.worlds.looks import Camera


def test_relations_by_hand():
    positions = np.array([[0, 0, 0.5], [0, 0, 1.5], [2, 0.1, 0.5], [-2, 3, 0.5]])
    stacks = np.array([0, 0, 1, 2])
    table = relation_table(positions, stacks == stacks[:, None])
    names = np.array(["left", "right", "front", "behind", "below", "above"])
    assert [" ".join(names[row]) for row in table[1]] == ["above", "", "left", "right front"]


def test_unproject_inverts_project():
    points = np.random.default_rng(0).uniform(-3, 3, (20, 3))
    assert np.allclose(Camera().unproject(Camera().project(points)[:, :2], points[:, 2]), points)


def test_true_descriptions_are_never_called_impossible(clevr):
    for index in range(100):
        description = make.sample_example(5, 8, index)[1]
        require_possible(description, clevr, 5)
        assert len(set(description.triplets)) == 8


@pytest.mark.parametrize("row", range(1, 9))
def test_labels_agree_with_the_truth(rendered, clevr, row):
    data, truth = (np.load(folder / f"test_{row}R.npz") for folder in (rendered, rendered / "truth"))
    assert sorted(data) == ["ims", "labels"]
    assert data["ims"].shape == (10, 128, 128, 3) and data["labels"].shape == (10, row, 11)
    for index, description in enumerate(labels.decode(data["labels"], clevr)):
        slots = [truth["attributes"][index].tolist().index(list(named)) for named in description.objects]
        stacks = truth["stack"][index]
        table = relation_table(truth["position"][index], stacks == stacks[:, None])
        assert all(table[slots[t.subject], slots[t.object], t.relation] for t in description.triplets)


def test_objects_are_where_the_truth_says(rendered):
    pictures, truth = np.load(rendered / "train.npz")["ims"], np.load(rendered / "truth" / "train.npz")
    hits = []
    for index, slot in np.argwhere(np.isin(truth["attributes"][..., 2], [1, 2, 3])):
        x, y = truth["pixel"][index, slot].astype(int)
        hits.append(pictures[index, y, x].argmax() == np.argmax(PAINTS[truth["attributes"][index, slot, 2]]))
    assert len(hits) > 20 and np.mean(hits) > 0.9


def test_rendering_resumes_to_the_same_data(rendered, tmp_path, monkeypatch):
    starts, render = [], make.render_examples

    def interrupted(seed, row, indices, varied):
        starts.append(indices.start)
        if len(starts) == 2:
            raise KeyboardInterrupt
        return render(seed, row, indices, varied)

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
    assert np.abs(resumed["ims"].astype(int) - whole["ims"][:15]).max() <= 1


def test_no_engine_imports_the_worlds():
    package = Path(wellposed.__file__).parent
    engine_files = [
        p for part in ("relations", "diffusion", "language") for p in (package / part).rglob("*.py")
    ]
    imports = (
        n
        for path in engine_files
        for n in ast.walk(ast.parse(path.read_text()))
        if isinstance(n, ast.ImportFrom)
    )
    modules = {node.module for node in imports}
    assert "wellposed.sampling" in modules
    assert not [name for name in modules if name.startswith(("wellposed.worlds", "wellposed.evaluation"))]
