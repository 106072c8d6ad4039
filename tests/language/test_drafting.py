import json
import logging

import flat
import pytest

import wellposed
from wellposed import InputError
from wellposed.core.datasets import DRAFT_FILE, load_dataset, vocabulary_for
from wellposed.language.drafting import draft, outline, read_caption
from wellposed.objects.learning import recipe


@pytest.mark.parametrize(
    ("captions", "expected"),
    [
        (
            "a red disc inside a blue frame|A blue bar overlaps a red disc.|a red bar overlapping a frame",
            "shape: disc, frame, bar|color: red, blue|relations: inside, overlaps|symmetric: overlaps",
        ),
        (
            "an orange disc west of a navy square|a navy ring east of a square|an orange square up north",
            "shape: square, disc, ring|color: orange, navy|relations: west of, east of, up north"
            "|opposites: west of/east of",
        ),
        (
            "red circle left of blue square|blue circle right of red square",
            "shape: circle, square|color: red, blue|relations: to the left of, to the right of"
            "|opposites: left/right",
        ),
        (
            "a grey coffee table behind a red sofa on a white backdrop|two gray sofas behind a coffee table",
            "shape: coffee table, sofa|color: grey (gray), red|relations: behind",
        ),
        (
            "a striped fish outside a cave|a spotted fish is outside of a cave, underwater, high quality",
            "shape: fish, cave|quality1: striped, spotted|relations: outside",
        ),
    ],
)
def test_a_draft_has_the_captions_words_and_reads_them(captions, expected):
    words = draft(captions.split("|"))
    assert [line.strip() for line in outline(words).splitlines()] == expected.split("|")
    assert all(read_caption(caption, words).facts for caption in captions.split("|"))


def test_a_thing_is_not_taken_for_an_idiom():
    words = draft(["a red dot in a circle", "a blue circle above a dot"])
    assert words.text(read_caption("a dot in a circle", words)) == "a dot inside a circle"


def test_slips_are_synonyms_and_rare_words_are_left_out():
    words = draft(["a triangle above a ring"] * 600 + ["a triangel above a ring", "a zebra above a ring"])
    assert words.attributes == {"shape": {"ring": [], "triangle": ["triangel"]}}


@pytest.mark.parametrize(
    ("caption", "message"), [("a cat", "No caption states a relation"), ("?", "No things")]
)
def test_captions_with_nothing_to_learn_are_refused(caption, message):
    with pytest.raises(InputError, match=message):
        draft([caption])


@pytest.fixture
def pictures(tmp_path):
    (flat.write(tmp_path / "data", 40) / "vocabulary.json").unlink()
    return tmp_path / "data"


def recaption(folder, captions):
    rows = [json.dumps({"file_name": f"{index}.png", "text": text}) for index, text in enumerate(captions)]
    (folder / "metadata.jsonl").write_text("\n".join(rows))


def test_a_draft_is_shown_and_saved_and_an_edit_is_not_ignored(pictures, tmp_path, caplog, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(recipe, "learn", stop)
    with caplog.at_level(logging.WARNING), pytest.raises(KeyboardInterrupt):
        wellposed.train(pictures, tmp_path / "model")
    path = tmp_path / "model" / DRAFT_FILE
    words = vocabulary_for(pictures, path)
    assert outline(words) in caplog.text and {*words.attributes["color"]} == {*flat.COLORS}
    path.write_text(path.read_text().replace("navy", "blue"))
    with pytest.raises(InputError, match="draft was changed"):
        wellposed.train(pictures, tmp_path / "model")


def test_captions_in_clevrs_words_keep_that_vocabulary(pictures, clevr):
    recaption(pictures, ["a red cube left of a ball"])
    assert vocabulary_for(pictures, None) == clevr


def test_only_a_few_captions_may_be_left_out(pictures, caplog):
    words = draft(["a disc above a ring"])
    recaption(pictures, ["a disc above a ring"] * 3 + ["a zebra above a ring"])
    assert len(load_dataset(pictures, words)) == 3 and "Left out 1 of 4" in caplog.text
    recaption(pictures, ["a disc above a ring", "a zebra above a ring"])
    with pytest.raises(InputError, match=r"cannot read over 25%.*zebra"):
        load_dataset(pictures, words)
