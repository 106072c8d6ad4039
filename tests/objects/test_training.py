"""Training on another renderer's pictures, with another vocabulary."""

import json
from dataclasses import replace

import flat
import numpy as np
import pytest

import wellposed
from wellposed.objects.learning import recipe
from wellposed.objects.learning.finishing import without_false_declarations


def shorten(patch, **steps):
    patch.setattr(recipe, "STAGES", [replace(stage, steps=steps[stage.name]) for stage in recipe.STAGES])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The captions swap the words "west of" and "next to", and the model must follow them."""
    folder = flat.write(tmp_path_factory.mktemp("flat"), 1500)
    index = folder / "metadata.jsonl"
    index.write_text(
        index.read_text().replace("west of", "@").replace("next to", "west of").replace("@", "next to")
    )
    words = flat.VOCABULARY | {"relations": [*flat.RELATIONS, "inside"]}
    (folder / "vocabulary.json").write_text(json.dumps(words))
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch, find=250, locate=150, centre=60, name=150, draw=150, harden=30, space=500, relate=700)
        return wellposed.train(
            folder, folder / "model", vocabulary=folder / "vocabulary.json"
        ), folder / "model"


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


def test_a_relation_that_no_caption_states_never_holds(trained):
    (result,) = trained[0].generate("a disc inside a square")
    assert not result.ok and "inside" not in {r.relation for r in trained[0].describe(result.image).relations}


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
    assert model.vocabulary.opposites == ()  # declared, but untrue of the swapped words


def test_only_declarations_that_the_relations_bear_out_are_kept(model, clevr):
    images = [
        result.image for result in model.generate("a cube on a ball. a can left of and behind the ball", 40)
    ]
    readings = model.reader.readings(images)
    assert without_false_declarations(clevr, readings) == clevr
    swapped = [replace(reading, odds=reading.odds[..., [4, 5, 2, 3, 0, 1]]) for reading in readings]
    assert without_false_declarations(clevr, swapped) == replace(clevr, stacking=(), tallest_stack=None)
