import copy
import json
import shutil
from dataclasses import replace
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
from PIL import Image

import wellposed
from wellposed.core.datasets import load_dataset
from wellposed.io.files import locked
from wellposed.jobs import synthesis
from wellposed.jobs.sets.rows import write_indexes
from wellposed.language.consistency import canonical, require_possible
from wellposed.language.variations import random_description

SAMPLES = Path(__file__).parents[1] / "samples" / "1"


def records(folder):
    return [json.loads(line) for line in Path(folder, "metadata.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(("name", "most"), [("clevr", 8), ("rooms", 8), ("blocks", 6)])
def test_random_descriptions_can_hold_and_parse_back(name, most):
    model = wellposed.load(name, device="cpu")
    rng = np.random.default_rng(0)
    for relations in [*range(1, most + 1)] * 3:
        description = random_description(model.vocabulary, model.kinds, relations, rng)
        require_possible(description, model.vocabulary, 5)
        plain = canonical(description, model.vocabulary)
        assert len(plain.facts) == relations and not description.unrelated
        assert canonical(model.parse(model.vocabulary.text(description)), model.vocabulary) == plain


def test_an_imagefolder_tells_what_its_pictures_hold(run, model):
    assert run("generate", "--random", 9, "--seed", 3, "-o", "my set")[:2] == (0, "my set\n")
    background = model.engine.background.permute(1, 2, 0).numpy() * 255
    for index, record in enumerate(records("my set")):
        picture = Image.open(Path("my set", record["file_name"]))
        wanted = model.parse(record["text"])
        assert len(wanted.facts) == 1 + index % 3 and model.check(picture, wanted)
        assert np.array_equal(picture, model.generate(record["text"], seed=record["seed"])[0].image)
        attributes = record["objects"]["attributes"]
        place = [attributes.index(dict(thing.values)) for thing in wanted.objects]
        for fact in (fact.renumbered(place) for fact in wanted.facts):
            subject, other = fact.arguments
            assert {"subject": subject, "relation": fact.predicate, "object": other} in record["relations"]
        assert {"places", "triples"} < record.keys()
        colorful = np.ptp(np.asarray(picture) - background, axis=2) > 40
        for x, y, width, height in record["objects"]["bbox"]:
            assert 6 < width < 50 and 6 < height < 50
            colorful[int(y) : int(y + height) + 1, int(x) : int(x + width) + 1] = False
        assert colorful.sum() < 10
    assert len(load_dataset("my set", model.vocabulary)) == 9


def test_sets_from_neighbouring_seeds_do_not_overlap(tmp_path, model):
    for seed in (0, 1):
        wellposed.synthesize(tmp_path / str(seed), 4, model=model, relations=1, seed=seed)
    assert len({record["text"] for seed in "01" for record in records(tmp_path / seed)}) == 8


def test_a_picture_that_fails_its_check_is_left_out(run):
    denials = ". ".join(
        f"the cube not {way} the ball" for way in "left right front behind above below".split()
    )
    Path("list.txt").write_text(f"{denials}\na cube left of a ball\n")
    status, _, errors = run("generate", "--from", "list.txt", "--imagefolder", "-o", "set")
    assert status == 1 and "left out" in errors
    assert (
        [r["file_name"] for r in records("set")]
        == [p.name for p in Path("set").glob("*.png")]
        == ["00001.png"]
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def half_done(tmp_path, model, monkeypatch):
    def stop_at_the_second(plan, wanted, passing=synthesis.passing):
        if wanted.start:
            raise KeyboardInterrupt
        return passing(plan, wanted)

    monkeypatch.setattr(synthesis, "BATCH", 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(synthesis, "passing", stop_at_the_second)
        wellposed.synthesize(tmp_path / "half", 3, model=model)
    return tmp_path / "half"


@pytest.mark.parametrize("overwrite", [False, True])
def test_it_resumes(tmp_path, model, half_done, overwrite):
    first = (half_done / "00000.png").stat()
    wellposed.synthesize(half_done, 3, model=model, overwrite=overwrite)
    wellposed.synthesize(tmp_path / "whole", 3, model=model)
    assert contents(half_done) == contents(tmp_path / "whole")
    assert (half_done / "00000.png").stat().st_mtime_ns == first.st_mtime_ns


def test_other_weights_and_words_are_not_mixed_in(model, half_done):
    retrained = copy.deepcopy(model)
    with torch.no_grad():
        next(retrained.engine.parameters()).add_(0.01)
    with pytest.raises(wellposed.InputError, match=r"other settings \(weights\)"):
        wellposed.synthesize(half_done, 3, model=retrained)
    reworded = copy.deepcopy(model)
    relations = {**model.vocabulary.relations, "left": ["west of"]}
    reworded.engine.vocabulary = replace(model.vocabulary, relations=relations)
    with pytest.raises(wellposed.InputError, match=r"other settings \(vocabulary\)"):
        wellposed.synthesize(half_done, 3, model=reworded)


def test_another_set_is_refused_or_replaced_whole(tmp_path, model):
    folder = tmp_path / "set"
    wellposed.synthesize(folder, 3, model=model)
    (folder / "12345.png").write_text("the user's own")
    before = contents(folder)
    with pytest.raises(wellposed.InputError, match=r"other settings.*--overwrite"):
        wellposed.synthesize(folder, 1, model=model, descriptions="a red cube")
    with pytest.raises(wellposed.InputError, match="Unknown word"):
        wellposed.synthesize(folder, 1, model=model, descriptions="a zebra", overwrite=True)
    with locked(folder), pytest.raises(wellposed.InputError, match="Another run"):
        wellposed.synthesize(folder, 1, model=model, overwrite=True)
    assert contents(folder) == before
    for out in (folder, tmp_path / "fresh"):
        wellposed.synthesize(out, 1, model=model, descriptions="a red cube", overwrite=True)
    assert contents(folder) == contents(tmp_path / "fresh") | {"12345.png": b"the user's own"}


@pytest.mark.parametrize("name", ["photos", "rendered"])
def test_overwrite_spares_other_data_sets(tmp_path, model, name):
    folder = shutil.copytree(SAMPLES / name, tmp_path / name)
    with pytest.raises(wellposed.InputError, match="did not write"):
        wellposed.synthesize(folder, 1, model=model, overwrite=True)
    assert len([*folder.rglob("*")]) == len([*(SAMPLES / name).rglob("*")])


def test_a_set_begun_by_the_first_release_resumes(model, half_done):
    record = json.loads((half_done / "dataset.json").read_text())
    first_record = {key: record[key] for key in ("n", "relations", "seed", "descriptions", "model")}
    (half_done / "dataset.json").write_text(json.dumps({"format_version": 1, **first_record}))
    (half_done / ".parts" / "0.jsonl").write_text(
        '{"file_name": "00000.png", "text": "old", "relations": []}'
    )
    wellposed.synthesize(half_done, 3, model=model)
    first, last = records(half_done)
    assert (first["text"], first["places"], last["file_name"]) == ("old", [], "00002.png")


def hub_rows(folder, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return datasets.load_dataset("imagefolder", data_dir=str(folder), cache_dir=f"{folder}-cache")["train"]


@pytest.mark.parametrize(
    "command",
    [
        ["data", "orchard", "-n", 3],
        ["data", "orchard", "-n", 3, "--attached"],
        ["generate", "--random", 3],
        ["generate", "a red cube", "-n", 3, "--imagefolder"],
    ],
    ids=["orchard", "attached", "random", "given"],
)
def test_the_datasets_library_loads_every_layout(run, monkeypatch, command):
    assert run(*command, "-o", "set")[0] == 0
    for row, record in zip(hub_rows("set", monkeypatch), records("set"), strict=True):
        assert np.array_equal(row.pop("image"), Image.open(Path("set", record.pop("file_name"))))
        assert row == record


def test_the_datasets_library_loads_columns_that_fill_late(tmp_path, monkeypatch):
    """It takes the columns' types from the first 10 MB."""
    empty = {
        "file_name": "00000.png",
        "text": "a cube" * 20_000,
        "relations": [],
        "places": [],
        "triples": [],
    }
    late = [
        empty | {"relations": [{"subject": 0, "relation": "left", "object": 1}]},
        empty | {"places": [{"subject": 0, "relation": "on the left"}]},
        empty | {"triples": [{"subject": 0, "relation": "between", "objects": [1, 2]}]},
    ]
    write_indexes({tmp_path / "set" / "metadata.jsonl": lambda: [empty] * 100 + late})
    shutil.copy(SAMPLES / "synthetic" / "00000.png", tmp_path / "set")
    rows = hub_rows(tmp_path / "set", monkeypatch)
    assert len(rows) == 103
    assert [triples for triples in rows["triples"] if triples] == [late[2]["triples"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--random 0", "not 0"),
        ("--random 2 --relations 9", "1 to 8"),
        ("--random 2 --relations 7 --model blocks", "No description with 7"),
        ("--random 2 --model blocks-pixels", "boxes"),
        ("--random 2 --model orchard", "relation model"),
        ("cone --imagefolder", "Unknown word"),
        ("cube --relations 2", "not for given"),
    ],
)
def test_bad_requests(run, options, message):
    status, _, errors = run("generate", *options.split(), "-o", "set")
    assert status == 2 and message in errors and not Path("set").exists()
