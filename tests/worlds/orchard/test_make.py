import json
import shutil
from pathlib import Path

import pytest

import wellposed
from wellposed.io.files import locked

OLD_SET = Path(__file__).parents[2] / "samples" / "1" / "photos"


def test_one_kind_may_be_given_as_a_string(tmp_path):
    folder = wellposed.make_orchard(tmp_path, 2, kinds="apple", attached=True)
    assert sorted(path.name for path in (folder / "apple").iterdir()) == ["000000.png", "000001.png"]


def test_a_set_of_the_first_release_resumes_into_todays_layout(tmp_path):
    folder = shutil.copytree(OLD_SET, tmp_path / "set")
    (folder / "plum" / "000001.png").unlink()
    settings = json.loads((folder / "dataset.json").read_text())
    wellposed.make_orchard(
        folder, settings["n"], **{key: settings[key] for key in ("seed", "kinds", "attached")}
    )
    assert (folder / "plum" / "000001.png").exists()
    assert (folder / "metadata.jsonl").read_text() == (OLD_SET / "metadata.jsonl").read_text()
    (truth,) = (folder / "truth").iterdir()
    assert (truth.name, truth.read_text()) == ("fruit.jsonl", (OLD_SET / "truth" / "train.jsonl").read_text())


def test_a_folder_in_use_is_refused(tmp_path):
    with locked(tmp_path), pytest.raises(wellposed.InputError, match="Another run"):
        wellposed.make_orchard(tmp_path, 1)


def test_a_sunless_set_is_the_first_releases_and_is_not_mixed_with_a_sunny_one(tmp_path):
    record = json.loads((OLD_SET / "dataset.json").read_text())
    settings = {key: record[key] for key in ("n", "seed", "kinds", "attached")}
    folder = wellposed.make_orchard(tmp_path / "sunless", **settings, sunless=True)
    assert (folder / "metadata.jsonl").read_text() == (OLD_SET / "metadata.jsonl").read_text()
    sunny = wellposed.make_orchard(tmp_path / "sunny", **settings)
    for used, sunless in ((folder, False), (sunny, True)):
        with pytest.raises(wellposed.InputError, match="other settings"):
            wellposed.make_orchard(used, **settings, sunless=sunless)
    with pytest.raises(wellposed.InputError, match="no shadows"):
        wellposed.make_orchard(tmp_path / "both", 1, shadows=True, sunless=True)
