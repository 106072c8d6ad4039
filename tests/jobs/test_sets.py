"""Masks, twins, distractors, splits, balance and COCO JSON."""

import json
import shutil
from collections import Counter
from itertools import batched
from pathlib import Path

import datasets
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import wellposed
from wellposed.io.folders import find_pictures
from wellposed.jobs.sets.coco import run_lengths
from wellposed.jobs.sets.plan import Plan
from wellposed.jobs.sets.rows import write_indexes
from wellposed.jobs.sets.splits import HeldOut, divide
from wellposed.jobs.synthesis import remove_set
from wellposed.language.contrasts import contrasts_in, worded
from wellposed.language.parser import parse
from wellposed.objects.distractors import with_distractors

SPLITS = ("train", "validation", "test")
RED_CUBE = {"color": "red", "shape": "cube"}
SAMPLE = Path(__file__).parents[1] / "samples" / "1" / "synthetic"
EVERYTHING = {"twins": True, "masks": True, "distractors": 1, "hold_out": "red cube", "splits": "4/1/1"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model):
    out = tmp_path_factory.mktemp("sets") / "all"
    assert wellposed.synthesize(out, 6, model=model, **EVERYTHING) == 0
    return out


@pytest.fixture(scope="module")
def rows(folder):
    """Each with its split, and its picture and mask as arrays."""
    found = []
    for split in SPLITS:
        for row in map(json.loads, (folder / split / "metadata.jsonl").read_text().splitlines()):
            image = np.asarray(Image.open(folder / split / row["file_name"]))
            mask = np.asarray(Image.open(folder / split / row["mask_file_name"]))
            found.append(row | {"split": split, "image": image, "mask": mask})
    return found


def test_twins_hold_both_captions_and_opposite_answers(rows, model):
    assert [row["pair_id"] for row in rows] == [index // 2 for index in range(12)]
    for first, second in batched(rows, 2):
        assert (first["text"], first["false_text"]) == (second["false_text"], second["text"])
        assert first["question"] == second["question"] and {first["answer"], second["answer"]} == {
            "yes",
            "no",
        }
        assert len({*model.parse(first["text"]).facts} - {*model.parse(second["text"]).facts}) == 1
    for row in rows:
        scene_says = {item.description: item.holds for item in model.rank(row["image"], statements(row))}
        assert list(map(scene_says.get, statements(row))) == [True, False, row["answer"] == "yes"]


def statements(row):
    return [row["text"], row["false_text"], row["question"].removeprefix("Is there ").rstrip("?")]


def directed_facts(row):
    ids = row["objects"]["shared_id"]
    stated = (fact for fact in row["relations"] if fact["relation"] not in ("near", "far"))
    return {(ids[fact["subject"]], fact["relation"], ids[fact["object"]]) for fact in stated}


def test_twins_differ_in_one_relation_and_only_where_objects_moved(rows, model):
    for first, second in batched(rows, 2):
        differing = directed_facts(first) ^ directed_facts(second)
        names = {name for _, name, _ in differing}
        assert names in ({"left", "right"}, {"front", "behind"}, {"above", "below"})
        is_stacked = any(name == "above" for _, name, _ in directed_facts(first))
        assert len(differing) == 4 or is_stacked  # the fact and its converse, in each picture

        moved = np.zeros((128, 128), bool)
        for row, other in ((first, second), (second, first)):
            for number, box in enumerate(row["objects"]["bbox"], 1):
                moved |= (row["mask"] == number) & (box not in other["objects"]["bbox"])
        changed = abs(first["image"].astype(int) - second["image"]).max(2) > 32
        assert changed.sum() > 80 and moved[changed].mean() > 0.75


def test_masks_cover_the_objects_and_say_what_is_hidden(rows, model):
    background = model.engine.background.permute(1, 2, 0).numpy() * 255
    for row in rows:
        colorful = np.ptp(row["image"] - background, axis=2) > 40
        assert (row["mask"][colorful] > 0).mean() > 0.97
        objects = row["objects"]
        assert np.bincount(row["mask"].ravel())[1:].tolist() == objects["area"]
        for (_, _, width, height), area, hidden in zip(objects["bbox"], objects["area"], objects["hidden"]):
            assert 0 <= hidden <= 0.4 and 0.65 < area / (1 - hidden) / (width * height) <= 1
    assert any(hidden > 0.05 for row in rows for hidden in row["objects"]["hidden"])


def test_a_distractor_is_flagged_and_is_none_of_the_named_objects(rows, model):
    for row in rows:
        named = [dict(thing.values) for thing in model.parse(row["text"]).objects]
        objects = row["objects"]
        assert objects["distractor"] == [kind not in named for kind in objects["attributes"]]
        assert len(objects["attributes"]) == len(named) + 1 and sum(objects["distractor"]) == 1
        stacked = {fact["subject"] for fact in row["relations"] if fact["relation"] in ("above", "below")}
        assert objects["distractor"].index(True) not in stacked


def test_no_distractor_fits_a_vague_name_or_a_count(model):
    description = model.parse("a red object left of a cube. no cylinders")
    rng = np.random.default_rng(0)
    added = [with_distractors(model.engine, description, model.kinds, 6, rng).objects[2:] for _ in range(20)]
    kinds = [kind for six in added for kind in six]
    assert len(kinds) == 120 and {kind.get("shape") for kind in kinds} == {"sphere"}
    assert len(colors := {kind.get("color") for kind in kinds}) == 7 and "red" not in colors


def test_only_the_test_split_shows_what_is_held_out(rows):
    assert Counter(row["split"] for row in rows) == {"train": 8, "validation": 2, "test": 2}
    for row in rows:
        shows_it = any(RED_CUBE.items() <= kind.items() for kind in row["objects"]["attributes"])
        assert shows_it == (row["split"] == "test")


def test_relation_counts_and_given_descriptions_are_held_out(model):
    held_out = HeldOut.read(["3 relations", 5], model)
    plan = Plan(model, 40, None, shares=(2, 1, 1), held_out=held_out)
    found = {(plan.split(index), len(plan.caption(index, 0).description.facts)) for index in range(40)}
    assert found == {
        ("train", 1),
        ("train", 2),
        ("validation", 1),
        ("validation", 2),
        ("test", 3),
        ("test", 5),
    }
    texts = ["a small red cube", "a cube"]
    plan = Plan(model, 3, texts, shares=(2, 1, 1), held_out=HeldOut.read(["red cube"], model))
    splits = [plan.split(index) for index in range(6)]
    assert splits[:3] == ["test"] * 3 and sorted(splits[3:]) == ["train", "train", "validation"]
    assert plan.splits == divide(3, (80, 10, 10)) == list(SPLITS)


def test_the_text_alone_does_not_give_the_answer_away(model):
    plan = Plan(model, 720, None)
    captions = [plan.caption(index, 0) for index in range(plan.n)]
    stated = Counter(fact.predicate for caption in captions for fact in caption.description.facts)
    assert len(stated) == 6 and max(stated.values()) - min(stated.values()) <= 6
    asked = Counter((caption.question.facts[0].predicate, caption.answer) for caption in captions)
    assert len(asked) == 12 and {*asked.values()} == {60}

    def clues(question):
        """Each word in its role, alone and with the relation."""
        words = [(role, value) for role, thing in enumerate(question.objects) for value in thing.values]
        return [*words, *((question.facts[0].predicate, word) for word in words)]

    def share_guessed(answers):
        votes = Counter()
        for caption, answer in zip(captions[:360], answers):
            votes.update(dict.fromkeys(clues(caption.question), 1 if answer else -1))
        guesses = [sum(votes[clue] for clue in clues(caption.question)) > 0 for caption in captions[360:]]
        return np.equal(guesses, answers[360:]).mean()

    assert share_guessed([caption.answer for caption in captions]) < 0.56
    assert share_guessed([caption.question.objects[0].get("size") == "small" for caption in captions]) > 0.9


@pytest.mark.parametrize(
    ("text", "captions"),
    [
        ("A red cube left of a ball.", [("A red cube left of a ball.", "A red cube right of a ball.")]),
        ("a ball on top of a cube", [("a ball on top of a cube", "a ball below a cube")]),
        ("a ball near a cube", [("a sphere near a cube", "a sphere not near a cube")]),
        ("a cube left of a cube", []),
        ("a cube bigger than a ball", []),
    ],
)
def test_a_twins_caption_keeps_the_typed_words(clevr, text, captions):
    description = parse(text, clevr)
    assert [worded(text, description, c, clevr) for c in contrasts_in(description, clevr, 8)] == captions


def hub_splits(folder, cache, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return datasets.load_dataset("imagefolder", data_dir=str(folder), cache_dir=str(cache))


def test_the_datasets_library_loads_the_splits_with_their_masks(folder, rows, tmp_path, monkeypatch):
    loaded = hub_splits(folder, tmp_path, monkeypatch)
    for got, row in zip([got for split in SPLITS for got in loaded[split]], rows, strict=True):
        assert np.array_equal(got["image"], row["image"]) and np.array_equal(got["mask"], row["mask"])
        assert (got["objects"], got["false_text"]) == (row["objects"], row["false_text"])


def test_the_datasets_library_loads_splits_that_fill_different_columns(tmp_path, monkeypatch):
    plain = {"file_name": "00000.png", "text": "a cube", "relations": [], "places": [1], "triples": []}
    indexes = {"train": lambda: [plain], "test": lambda: [plain | {"triples": [2]}]}
    write_indexes({tmp_path / "set" / split / "metadata.jsonl": rows for split, rows in indexes.items()})
    for split in indexes:
        shutil.copy(SAMPLE / "00000.png", tmp_path / "set" / split)
    loaded = hub_splits(tmp_path / "set", tmp_path / "cache", monkeypatch)
    assert loaded["test"].column_names == ["image", "text", "relations", "places"]


def test_pycocotools_reads_and_scores_it(folder, rows):
    coco = COCO(folder / "train" / "coco.json")
    for image, row in zip(coco.loadImgs(coco.getImgIds()), rows[:8], strict=True):
        assert (image["file_name"], image["text"], image["width"]) == (row["file_name"], row["text"], 128)
        annotations = coco.loadAnns(coco.getAnnIds(image["id"]))
        assert [coco.cats[each["category_id"]]["name"] for each in annotations] == row["objects"]["category"]
        for number, each in enumerate(annotations, 1):
            assert np.array_equal(coco.annToMask(each), row["mask"] == number)
            assert coco_masks.toBbox(each["segmentation"]).tolist() == each["bbox"]
            assert coco_masks.area(each["segmentation"]) == each["area"]
    found = coco.loadRes([each | {"score": 1.0} for each in coco.anns.values()])
    for kind in ("bbox", "segm"):
        scores = COCOeval(coco, found, kind)
        scores.evaluate()
        scores.accumulate()
        scores.summarize()
        assert scores.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("share", [0, 0.002, 0.5, 0.998, 1])
def test_masks_are_encoded_as_pycocotools_does(share):
    mask = np.random.default_rng(0).random((90, 70)) < share
    expected = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    assert run_lengths(mask) == {"size": [90, 70], "counts": expected["counts"].decode()}


def test_score_takes_every_split_and_find_no_mask(folder, rows, model):
    scored = list(wellposed.score(folder, model=model, strict=True))
    assert [(row.text, row.holds) for row in scored] == [(row["text"], True) for row in rows]
    assert len(find_pictures(folder)) == 12
    with pytest.raises(wellposed.InputError, match="--model clevr"):
        wellposed.score(folder / "test")


def test_other_options_are_refused_and_the_set_is_removed_whole(folder, model, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert wellposed.synthesize(copy, 6, model=model, **EVERYTHING) == 0
    with pytest.raises(wellposed.InputError, match=r"other settings \(distractors\)"):
        wellposed.synthesize(copy, 6, model=model, **EVERYTHING | {"distractors": 2})
    (copy / "test" / "notes.txt").write_text("the user's own")
    remove_set(copy)
    assert sorted(copy.rglob("*")) == [copy / "test", copy / "test" / "notes.txt"]


def test_an_option_makes_an_imagefolder_of_a_given_description(run):
    assert (
        run("generate", "a red cube left of a ball", "--twins", "--masks", "--size", 192, "-o", "set")[0] == 0
    )
    coco = COCO("set/coco.json")
    assert [image["text"] for image in coco.imgs.values()] == [
        f"a red cube {way} of a ball" for way in ("left", "right")
    ]
    for number, is_left in ((0, True), (1, False)):
        cube, ball = sorted(coco.imgToAnns[number], key=lambda each: each["category_id"])
        assert (cube["bbox"][0] < ball["bbox"][0]) == is_left
        assert cube["bbox"] == pytest.approx(cube["whole_bbox"], abs=3) or cube["hidden"]
        assert coco.annToMask(cube).shape == Image.open(f"set/0000{number}.png").size == (192, 192)


def test_an_unfinished_set_of_version_1_gets_the_captions_of_version_1(model, tmp_path):
    record = Plan(model, 1, None, version=1).settings()
    old_keys = json.loads((SAMPLE / "dataset.json").read_text())
    (tmp_path / "dataset.json").write_text(json.dumps({key: record[key] for key in old_keys}))
    wellposed.synthesize(tmp_path, 1, model=model)
    row = json.loads((tmp_path / "metadata.jsonl").read_text())
    assert row["text"] == "a small gray rubber cylinder to the left of a small purple metal cylinder"
    assert "answer" not in row
    with pytest.raises(wellposed.InputError, match=r"other settings \(masks\)"):
        wellposed.synthesize(tmp_path, 1, model=model, masks=True)


@pytest.mark.parametrize(
    ("descriptions", "options", "message"),
    [
        ("a cube", {"twins": True}, "none that can change"),
        ("an object left of a cube", {"distractors": 1}, "could not mean"),
        ("only a red cube", {"distractors": 1}, "could not mean"),
        ("a cube left of a ball", {"distractors": 7}, "no room for 7"),
        ("a cube", {"hold_out": "red ball"}, "Some of the descriptions"),
        (None, {"distractors": -1}, "from 0 to 7"),
        (None, {"distractors": 7}, "needs two objects"),
        (None, {"splits": "80/ten"}, "such as 80/10/10"),
        (None, {"splits": True}, "need 3 pictures"),
        (None, {"splits": (1, 1), "hold_out": "a cube left of a ball"}, "is neither"),
        (None, {"splits": (1, 1), "hold_out": [1, 2, 3]}, "nothing is left"),
        (None, {"size": 5000}, "512"),
    ],
)
def test_bad_requests(model, tmp_path, descriptions, options, message):
    with pytest.raises(wellposed.InputError, match=message):
        wellposed.synthesize(tmp_path / "set", 2, model=model, descriptions=descriptions, **options)
    assert not (tmp_path / "set").exists()
