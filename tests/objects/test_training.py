"""Training on another renderer's pictures, with another vocabulary."""

import json
import re
from dataclasses import replace
from pathlib import Path

import flat
import numpy as np
import pytest
import torch

import wellposed
from wellposed.objects.learning import recipe
from wellposed.objects.learning.finishing import without_false_declarations


def shorten(patch, **steps):
    for name in ("CAPTION_STAGES", "CUTOUT_STAGES", "LAYOUT_STAGES", "PREDICATE_STAGES"):
        stages = [replace(stage, steps=steps.get(stage.name, 2)) for stage in getattr(recipe, name)]
        patch.setattr(recipe, name, stages)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The captions swap the words "west of" and "next to", and the model must follow them."""
    folder = flat.write(tmp_path_factory.mktemp("flat"), 1500)
    index = folder / "metadata.jsonl"
    index.write_text(
        index.read_text().replace("west of", "@").replace("next to", "west of").replace("@", "next to")
    )
    words = flat.VOCABULARY | {"opposites": [["inside", "east of"]]}
    words |= {"relations": [*flat.RELATIONS, flat.PLACE, "inside"], "symmetric": ["west of"]}
    (folder / "vocabulary.json").write_text(json.dumps(words))
    with pytest.MonkeyPatch.context() as patch:
        objects = {"find": 250, "locate": 150, "centre": 60, "name": 150, "draw": 150, "harden": 30}
        shorten(patch, **objects, space=500, relate=300, places=150, pairs=250)
        return wellposed.train(folder, folder / "model", find_by="captions"), folder / "model"


@pytest.mark.parametrize(
    ("said", "meant"), [("east of", "east of"), ("next to", "west of"), ("west of", "next to")]
)
def test_relations_mean_what_the_data_says(trained, said, meant):
    results = trained[0].generate(f"an orange disc {said} a navy square", 40)
    centres = [[flat.centres_of(result.image, color) for color in ("orange", "navy")] for result in results]
    assert results[0].image.size == (flat.SIZE, flat.SIZE)
    assert (
        np.mean([a is not None and b is not None and flat.RELATIONS[meant](a, b) for a, b in centres]) >= 0.85
    )


def test_a_place_is_learned_from_sentences(trained):
    results = trained[0].generate(f"an orange disc {flat.PLACE}", 20)
    assert sum(flat.is_north(flat.centres_of(result.image, "orange")) for result in results) >= 18


def test_directions_come_from_the_data_and_not_from_names(trained):
    assert trained[0].engine.tuning.directions == {"east of": [1, 0], "next to": [-1, 0]}


def test_a_relation_that_no_caption_states_is_refused(trained):
    with pytest.raises(wellposed.InputError, match="has not learned 'inside'"):
        trained[0].generate("a disc inside a square")


def test_the_words_are_marked_and_the_command_shows_them(trained, run):
    model, folder = trained
    verdicts = {word: row["verdict"] for word, row in model.info["held_out"]["words"].items()}
    assert verdicts.pop("inside") == "not learned" and "not learned" not in verdicts.values()
    assert verdicts["disc"] == verdicts["navy"] == verdicts["east of"] == "learned"
    status, out, _ = run("train", folder.parent, "-o", folder, "--find-by", "captions")
    assert status == 0 and re.search(r"\ndisc +\d+ +\d+% +\d+% +\d+% +learned\n", out)
    assert "Not learned: inside." in out
    assert run("generate", "a disc inside a square", "--model", folder, "-o", "a.png")[0] == 2


def test_a_run_of_the_first_release_goes_on_with_its_own_steps(tmp_path, monkeypatch):
    plans = []

    def stop(engine, corpus, trainer, preview):
        plans.append((len(corpus), trainer.steps))
        raise KeyboardInterrupt

    monkeypatch.setattr(recipe, "learn", stop)
    data = flat.write(tmp_path / "data", 40)
    record = tmp_path / "model" / "run.json"
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            wellposed.train(data, record.parent)
        record.write_text(
            json.dumps({k: v for k, v in json.loads(record.read_text()).items() if k != "recipe"})
        )
    (new_pictures, new), (old_pictures, old) = plans
    assert (new_pictures, old_pictures) == (36, 38)
    assert "trace" in new and "trace" not in old and (old["find"], old["draw"]) == (2400, 8000)


def test_a_start_keeps_all_but_the_new_relations(towers, tmp_path):
    old = wellposed.load(Path(__file__).parents[1] / "samples" / "1" / "blocks", device="cpu")
    old.save_pretrained(tmp_path / "old")
    new = wellposed.train(towers, tmp_path / "new", start=tmp_path / "old", effort=0.001, device="cpu")
    weights = new.engine.state_dict()
    assert all(torch.equal(weights[key], value) for key, value in old.engine.state_dict().items())
    assert list(new.engine.predicates) == ["places", "triples"]
    with pytest.raises(wellposed.InputError, match="other attributes"):
        wellposed.train(towers, tmp_path / "other", start="clevr")


def test_editing_in_the_other_world(trained):
    picture = flat.draw(
        np.random.default_rng(0), [(0, 0), (1, 1), (2, 2)], np.array([[20, 20], [55, 30], [30, 75]])
    )
    edited = trained[0].edit(picture, "the orange disc east of the navy square").image
    orange, navy, pink = (flat.centres_of(edited, color) for color in ("orange", "navy", "pink"))
    assert flat.RELATIONS["east of"](orange, navy) and np.array_equal(pink, flat.centres_of(picture, "pink"))


def test_a_run_leaves_a_model_samples_and_a_score(trained):
    model, folder = trained
    assert json.loads((folder / "config.json").read_text())["training"]["held_out"]["captions_read"] > 0.8
    assert sorted(path.stem for path in (folder / "samples").iterdir()) == ["draw", "generated", "name"]
    assert model.vocabulary.opposites == ()  # declared, but untrue


def test_only_declarations_that_the_relations_bear_out_are_kept(model, clevr):
    images = [
        result.image for result in model.generate("a cube on a ball. a can left of and behind the ball", 40)
    ]
    readings = model.reader.readings(images)
    assert without_false_declarations(clevr, readings) == clevr
    swapped = [replace(reading, odds=reading.odds[..., [4, 5, 2, 3, 0, 1, 6, 7]]) for reading in readings]
    assert without_false_declarations(clevr, swapped) == replace(clevr, stacking=(), tallest_stack=None)
