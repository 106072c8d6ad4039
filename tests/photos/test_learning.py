import json
import random

import pytest
import torch
from albums import excerpt, invent

import wellposed
from wellposed.errors import InputError
from wellposed.language.vocabulary import Vocabulary
from wellposed.photos.captions import Miner
from wellposed.photos.coco import read_album
from wellposed.photos.nouns import LANDMARKS, SYNONYMS, search_for
from wellposed.photos.qualities import unjudged

THINGS = [("cat", 10, 10, 20, 20), ("couch", 0, 30, 80, 50), ("bowl", 85, 80, 10, 10)]


def mined(tmp_path, caption, things=THINGS):
    album = read_album(invent(tmp_path / "album", [(caption, things)]))
    miner = Miner(album.nouns, Vocabulary.load("photos"))
    (photo,) = album.photos
    relations = [stated.relation for stated in miner.relations(photo, caption)]
    return relations, {noun: color for noun, _, color in miner.colors(photo)}


@pytest.mark.parametrize(
    ("caption", "relations", "colors"),
    [
        ("A grey kitten is sleeping on top of a red sofa.", ["on"], {"cat": "gray", "couch": "red"}),
        ("A black and white cat next to a bowl", ["near"], {}),
        ("A cat on the floor with a bowl", [], {}),
        ("A cat is not on the couch", [], {}),
        ("Two cats on a couch", [], {}),
    ],
)
def test_captions_are_mined_only_where_they_are_plain(tmp_path, caption, relations, colors):
    assert mined(tmp_path, caption) == (relations, colors)


def test_a_caption_that_could_mean_either_of_two_things_teaches_nothing(tmp_path):
    assert mined(tmp_path, "a red cat on a couch", [*THINGS, ("cat", 50, 10, 20, 25)]) == ([], {})


def test_nouns_find_their_way_to_detr():
    assert search_for("sofa") == search_for("couch")
    assert search_for("little boy") == search_for("boy")
    assert search_for("teddy bear").tests == ()
    assert search_for("fire truck").classes == ("truck",)
    assert search_for("black and white cat").colors == ("black", "white")
    assert search_for("traffic cone").classes == ()


def test_a_name_holds_no_quality():
    for noun in (*LANDMARKS, *SYNONYMS, "frying pan", "traffic cone", "glass of milk", "black and white cat"):
        assert unjudged(noun) == ([], noun)


def test_qualities_are_told_from_the_name():
    assert unjudged("old wooden park bench") == (["old", "wooden"], "park bench")
    assert unjudged("huge hot dog") == (["huge"], "hot dog")
    assert unjudged("toy fire truck") == (["toy"], "fire truck")
    assert unjudged("man's hat") == (["man's"], "hat")


@pytest.mark.parametrize("content", ["[]", '{"images": []}', '{"categories": [1]}', "{"])
def test_a_bad_album_is_named(tmp_path, content):
    (tmp_path / "instances.json").write_text(content)
    with pytest.raises(InputError, match=r"instances\.json"):
        wellposed.train(tmp_path, tmp_path / "out", engine="photos")


def with_relation(tmp_path, name):
    words = Vocabulary.load("photos").to_json()
    words["relations"][name] = []
    (tmp_path / "words.json").write_text(json.dumps(words))
    return tmp_path / "words.json"


def test_a_new_relation_needs_examples(tmp_path):
    data = invent(tmp_path / "data", [("a cat guarding a bowl", THINGS)])
    (data / "0.jpg").touch()
    with pytest.raises(InputError, match="'guarding' of two boxed things 1 times"):
        wellposed.train(
            data, tmp_path / "out", engine="photos", vocabulary=with_relation(tmp_path, "guarding")
        )


def test_training_calibrates_and_learns_a_new_relation(tmp_path, shared):
    chance = random.Random(0)
    scenes = []
    for _ in range(200):
        x, y = (chance.uniform(10, 50) for _ in range(2))
        clutter = [(noun, *(chance.uniform(5, 50) for _ in range(4))) for noun in ("cup", "bowl")]
        things = [("bird", x + 12, y - 8, 6, 9), ("bench", x, y, 30, 30), *clutter]
        scenes.append(("a bird crowning a bench", things))
    model = wellposed.train(
        excerpt(shared / "photos/test", tmp_path / "data", {124798, 147740, 206487, 61584}),
        tmp_path / "out",
        engine="photos",
        effort=0.08,
        device="cpu",
        also_read=[invent(tmp_path / "more", scenes)],
        vocabulary=with_relation(tmp_path, "crowning"),
    )
    assert model.info["relations"]["crowning"] == 200
    assert model.parse("a cat crowning a dog").facts[0].predicate == "crowning"
    small = torch.tensor([0.42, 0.22, 0.48, 0.31])
    large = torch.tensor([0.3, 0.3, 0.6, 0.6])
    odds = model.weights.relations.odds
    assert odds(small, large)["crowning"] > 0 > odds(large, small)["crowning"]
    assert model.weights.calibration.together.lift > 0
    ranked = model.rank(shared / "photos/test/images/000000054931.jpg", ["a pizza", "a horse"])
    assert [(item.description, item.holds) for item in ranked] == [("a horse", True), ("a pizza", False)]
