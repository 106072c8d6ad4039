import json

import pytest
from albums import excerpt, invent

from wellposed.errors import InputError
from wellposed.evaluation.photos import trials
from wellposed.evaluation.photos.protocol import claim_outcome, evaluate_photos, summarize
from wellposed.photos.coco import read_album


def test_only_single_sizeable_separate_things_make_a_trial(tmp_path):
    things = [
        ("cat", 0, 50, 20, 20),
        ("dog", 30, 50, 20, 20),
        ("bed", 10, 60, 80, 30),  # shares columns with both
        ("cup", 95, 50, 4, 4),  # tiny
        ("bird", 60, 0, 15, 15),
        ("bird", 80, 0, 15, 15),
    ]
    album = read_album(invent(tmp_path / "album", [("", things)]))
    (photo,) = album.photos
    (sides,) = trials.sides(photo, [*album.nouns, "bus"])
    assert sides.true in (trials.relating("cat", "left", "dog"), trials.relating("dog", "right", "cat"))
    assert trials.thing("bus") in sides.absent.objects
    assert trials.numbers(photo) == {"cat": 1, "dog": 1, "bed": 1, "bird": 2}


def test_balanced_accuracy_weighs_true_and_false_alike():
    cases = [claim_outcome(True, True), *[claim_outcome(False, accepted) for accepted in (1, 1, 1, 0)]]
    assert summarize(cases)["balanced accuracy"] == 0.625


def test_the_protocol_measures_each_reader(tmp_path, shared):
    data = excerpt(shared / "photos/test", tmp_path / "data", {54931, 190140})
    claims = [
        ("The horse is at the left side of the person.", 1),
        ("The horse contains the person.", 0),
        ("The horse is facing the person.", 1),
    ]
    lines = [
        json.dumps({"image": "000000054931.jpg", "caption": text, "label": label}) for text, label in claims
    ]
    (data / "vsr.jsonl").write_text("\n".join(lines))
    rows = evaluate_photos(data, device="cpu")
    for reader in ("model", "without DETR", "plain reader"):
        assert rows[f"sides, {reader}"]["n"] == 2
        assert rows[f"sides, {reader}"]["true side wins"] == 1
    assert rows["sides, model"]["true accepted"] == 1
    assert rows["sides, model"]["mirrored accepted"] == 0
    assert rows["claims, model"]["balanced accuracy"] == 1
    assert rows["claims refused"] == {"n": 1}
    assert rows["retrieval among 2, model"]["first"] == 1
    with pytest.raises(InputError, match="photographs"):
        evaluate_photos(data, "clevr")
