import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import wellposed
from wellposed.core.datasets import load_dataset
from wellposed.jobs import synthesis
from wellposed.language.consistency import canonical, require_possible
from wellposed.language.variations import random_description


def records(folder):
    return [json.loads(line) for line in Path(folder, "metadata.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(("name", "most"), [("clevr", 8), ("rooms", 8), ("blocks", 6)])
def test_random_descriptions_can_hold_and_parse_back(name, most):
    model, rng = wellposed.load(name, device="cpu"), np.random.default_rng(0)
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
        picture, wanted = Image.open(Path("my set", record["file_name"])), model.parse(record["text"])
        assert len(wanted.facts) == 1 + index % 3 and model.check(picture, wanted)
        assert np.array_equal(picture, model.generate(record["text"], seed=record["seed"])[0].image)
        place = [record["objects"]["attributes"].index(model.vocabulary.names(o)) for o in wanted.objects]
        for subject, relation, other, _ in wanted.facts:
            name = [*model.vocabulary.relations][relation]
            assert {"subject": place[subject], "relation": name, "object": place[other]} in record[
                "relations"
            ]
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


def test_it_resumes(tmp_path, model, monkeypatch):
    def stop_at_the_second(model, wanted, *rest):
        if wanted.start:
            raise KeyboardInterrupt
        return passing(model, wanted, *rest)

    passing = synthesis._passing
    wellposed.synthesize(tmp_path / "whole", 5, model=model)
    monkeypatch.setattr(synthesis, "BATCH", 3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(synthesis, "_passing", stop_at_the_second)
        wellposed.synthesize(tmp_path / "broken", 5, model=model)
    wellposed.synthesize(tmp_path / "broken", 5, model=model)
    whole, broken = ({p.name: p.read_bytes() for p in (tmp_path / n).iterdir()} for n in ("whole", "broken"))
    assert whole == broken
    with pytest.raises(wellposed.InputError, match="other settings"):
        wellposed.synthesize(tmp_path / "whole", 5, model="rooms")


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
