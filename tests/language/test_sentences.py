"""Sentences as people type them, each with how it is read. The tables are model-written."""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wellposed import ImpossibleDescription, InputError
from wellposed.language.consistency import canonical, is_possible, require_possible
from wellposed.language.description import BIGGER, COUNTED, Count, Description, Fact, Thing
from wellposed.language.edits import Add, Alter, Edit, Move, Remove, Swap
from wellposed.language.free_text import parse_free, parse_prompt
from wellposed.language.inflection import plural, singular
from wellposed.language.lexicon import lexicon_of
from wellposed.language.parser import MOST_CHARACTERS, parse, parse_edit
from wellposed.language.records import to_json
from wellposed.language.vocabulary import Vocabulary

CLEVR = Vocabulary.load("clevr")
PHOTOS = Vocabulary.load("photos")
CUBE = Thing((("shape", "cube"),))
BALL = Thing((("shape", "sphere"),))
QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def table(name):
    lines = Path(__file__).with_name(f"{name}.tsv").read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines)


def described(text, vocabulary):
    description = parse(text, vocabulary)
    require_possible(description, vocabulary)
    return vocabulary.reading(description)


def steered(text):
    wording = parse_free(text)
    names = [text[slice(*noun.spans[0])] for noun in wording.nouns]
    facts = []
    for predicate, arguments, negated in wording.facts:
        subject, *others = (names[index] for index in dict.fromkeys(arguments))
        facts.append(f"{subject} {'not ' if negated else ''}{predicate} {' and '.join(others)}")
    return "; ".join(facts) or "nothing"


READERS = {
    "descriptions": lambda text: described(text, CLEVR),
    "edits": lambda text: CLEVR.reading(parse_edit(text, CLEVR)),
    "photos": lambda text: described(text, PHOTOS),
    "prompts": steered,
}


@pytest.mark.parametrize("name", READERS)
def test_each_sentence_is_read_as_its_table_says(name):
    found = {}
    for text, expected in table(name).items():
        try:
            found[text] = READERS[name](text)
        except InputError as error:
            is_expected = expected.startswith("refused: ") and expected.removeprefix("refused: ") in str(
                error
            )
            found[text] = expected if is_expected else str(error)
    assert found == table(name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("two cubes", Description((CUBE, CUBE))),
        ("exactly one cube", Description((CUBE,), counts=(Count(CUBE, 1, 1),))),
        ("at most two cubes", Description((), counts=(Count(CUBE, 0, 2),))),
        ("only a cube", Description((CUBE,), counts=(Count(Thing(), 1, 1),))),
        (
            "nothing on the cube",
            Description((CUBE,), counts=(Count(Thing(), 0, 0, (Fact("above", (COUNTED, 0)),)),)),
        ),
        ("a ball between two cubes", Description((BALL, CUBE, CUBE), (Fact("between", (0, 1, 2)),))),
        ("a cube bigger than a ball", Description((CUBE, BALL), (Fact(BIGGER, (0, 1)),))),
        ("a cube that isn't red", Description((CUBE._replace(excluded=(("color", "red"),)),))),
    ],
)
def test_descriptions_are_facts_and_counts(text, expected):
    assert parse(text, CLEVR) == expected


BOTH = frozenset({0, 1})
FIRST = frozenset({0})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a cube on the ball", Edit(Description((CUBE, BALL), (Fact("above", (0, 1)),)), (), frozenset({1}))),
        ("a cube. the cube is large", Edit(Description((Thing((*CUBE.values, ("size", "large"))),)))),
        (
            "put the cube on the ball",
            Edit(Description((CUBE, BALL), (Fact("above", (0, 1)),)), (Move(0),), BOTH),
        ),
        ("move the cube to the left", Edit(Description((CUBE,)), (Move(0, "left"),), FIRST)),
        ("add two cubes", Edit(Description((CUBE, CUBE)), (Add(0), Add(1)))),
        (
            "make the cube red and bigger",
            Edit(Description((CUBE,)), (Alter(0, (("color", "red"),), 1),), FIRST),
        ),
        ("swap the cube and the ball", Edit(Description((CUBE, BALL)), (Swap(0, 1),), BOTH)),
        ("remove all but the cube", Edit(Description((CUBE, Thing())), (Remove(1),), BOTH, frozenset({1}))),
        (
            "remove the cube behind the ball",
            Edit(Description((CUBE, BALL)), (Remove(0),), BOTH, identifying=(Fact("behind", (0, 1)),)),
        ),
    ],
)
def test_edits_are_typed_changes(text, expected):
    edit = parse_edit(text, CLEVR)
    assert edit == expected
    assert list(map(type, edit.changes)) == list(
        map(type, expected.changes)
    )  # as tuples, Add(0) == Remove(0)


def test_the_record_of_a_description():
    record = to_json(parse("a black cat between two dogs. the cat is not on the left", PHOTOS), PHOTOS)
    assert record["objects"][0] == {"name": "black cat", "noun": "cat", "color": "black"}
    assert record["relations"] == [
        {"subject": 0, "relation": "between", "object": 1, "objects": [1, 2], "negated": False},
        {"subject": 0, "relation": "on the left", "object": None, "negated": True},
    ]
    assert record["counts"] == [{"name": "dog", "noun": "dog", "least": 2, "most": 2, "relations": []}]


def test_the_record_of_an_edit():
    record = to_json(parse_edit("make the left cube red", CLEVR), CLEVR)
    assert record["objects"] == [{"name": "cube", "shape": "cube", "present": True, "every": False}]
    assert record["changes"] == [{"change": "alter", "object": 0, "to": {"color": "red"}, "growth": 0}]
    assert record["identifying"][0]["relation"] == "leftmost"


@pytest.mark.parametrize(
    "sentences",
    [
        ["a cube near a ball", "the ball far from the cube"],
        ["a cube on a ball", "the cube far from the ball"],
        ["a cube on the left", "the cube in the middle"],
        ["a cube on the right", "a ball on the left", "the cube left of the ball"],
        ["a cube on a ball", "the cube on the left", "the ball on the right"],
        ["a cube between a ball and a can", "the ball between the can and the cube"],
        ["a cube between a ball and a can", "the cube left of the ball", "the can right of the cube"],
        ["a cube bigger than a ball", "the cube smaller than the ball"],
        ["a cube bigger than a ball", "the ball bigger than a can"],
        ["a cube bigger than a ball", "the ball the same size as the cube"],
        ["a small cube bigger than a ball"],
        ["a red cube the same color as a ball", "the ball the same color as a blue can"],
        ["a red cube of a different color than a red ball"],
        ["a ball on a cube", "no object above a cube"],
        ["at least 3 red cubes", "at most 2 cubes"],
    ],
)
def test_contradictions_name_their_sentences(sentences):
    innocent = "a green object behind a gray object"
    with pytest.raises(ImpossibleDescription) as caught:
        require_possible(parse(". ".join([innocent, *sentences]), CLEVR), CLEVR)
    assert f'"{sentences[-1]}"' in str(caught.value)
    assert innocent not in str(caught.value)


@pytest.mark.parametrize(
    "texts",
    [
        ["a cube near a ball", "a ball next to a cube", "a cube and a ball close together"],
        ["a ball between a cube and a can", "between a can and a cube is a ball"],
        ["a cube bigger than a ball", "a ball smaller than a cube"],
        ["a cube and no balls and no cans", "no cylinder. a block without spheres"],
    ],
)
def test_equal_meanings_have_one_form(texts):
    assert len({canonical(parse(text, CLEVR), CLEVR) for text in texts}) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a cube to the lfet of a ball", r'^Unknown word "lfet" .* Nearest known: left\.$'),
        ("two cubse", r"Nearest known: cube"),
        ("a cone", r'"cone" in "a cone"\. This model knows .* --model photos\.$'),
        ("a black cube", r"colors are gray, red"),
        ("a cube > a ball", r'Unknown word ">"'),
        ("make the cube red", "only `edit`"),
        ("a tower of a red and a blue cube", "from top to bottom"),
        ("no cube. " * 100, "Too many counts"),
        ("a cube" + " on the cube" * 100, "too many phrases"),
    ],
)
def test_refusals_blame_the_right_word(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, CLEVR)


def test_english_serves_any_vocabulary_and_its_own_phrases_win():
    words = Vocabulary.from_json(
        {
            "attributes": {"kind": ["box", "row"]},
            "relations": {"next to": [], "above": [], "orbiting": ["behind"], "adrift": [], "joining": []},
            "arity": {"adrift": 1, "joining": 3},
        }
    )
    parsed = parse("a row beside two boxes. the row is adrift and joining them", words)
    assert words.reading(parsed) == "a row next to 2 boxes; the row adrift; the row joining the 2 boxes"
    assert [fact.predicate for fact in parse("a box on a row and behind it", words).facts] == [
        "above",
        "orbiting",
    ]
    with pytest.raises(InputError, match='has no "far from"'):
        parse("a box far from a row", words)
    with pytest.raises(InputError, match='has no "bigger than"'):
        parse("a box bigger than a row", words)


def test_a_model_from_before_near_refuses_it_by_name():
    six = dict(list(CLEVR.relations.items())[:6])
    with pytest.raises(InputError, match='has no "next to"'):
        parse("a cube next to a ball", replace(CLEVR, relations=six, arity={}, symmetric=()))


@pytest.mark.parametrize(
    ("one", "many"),
    [("box", "boxes"), ("knife", "knives"), ("person", "people"), ("puppy", "puppies"), ("tie", "ties")],
)
def test_plurals(one, many):
    assert (plural(one), singular(many)) == (many, one)


def test_every_geneval_prompt_has_its_stated_meaning(shared):
    for line in (shared / "prompts" / "geneval.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        parsed = parse(row["prompt"], PHOTOS)
        nouns = [thing.get("noun") for thing in parsed.objects]
        wanted = [(item["class"], item.get("color")) for item in row["include"] for _ in range(item["count"])]
        assert sorted(zip(nouns, (thing.get("color") for thing in parsed.objects))) == sorted(wanted)
        positions = [
            (
                item["class"],
                item["position"][0].removesuffix(" of"),
                row["include"][item["position"][1]]["class"],
            )
            for item in row["include"]
            if "position" in item
        ]
        assert [(nouns[f.subject], f.predicate, nouns[f.arguments[1]]) for f in parsed.facts] == positions
        assert [count.most + 1 for count in parsed.counts] == [
            item["count"] for item in row.get("exclude", [])
        ]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (
            "masterpiece, a (black cat:1.2) left of a dog in a garden, sunset and clouds, 4k, <lora:x:1>",
            "a black cat to the left of a dog",
        ),
        ("a photo of two clocks, no text BREAK film grain", "exactly 2 clocks"),
        ("a cat on a sofa on a beach", "a cat on a sofa"),
    ],
)
def test_a_prompt_is_checked_without_its_style_and_setting(prompt, expected):
    assert PHOTOS.reading(parse_prompt(prompt, PHOTOS)) == expected


def test_a_prompt_of_tags_alone_is_refused():
    with pytest.raises(InputError, match="Nothing that can be checked"):
        parse_prompt("masterpiece, best quality, 8k", PHOTOS)


@st.composite
def descriptions(draw):
    """With alike objects, every kind of predicate, denials and counts."""
    red = (("color", "red"),)
    things = st.sampled_from([CUBE, BALL, Thing(), Thing(CUBE.values + red), Thing(BALL.values, red)])
    objects = draw(st.lists(things, min_size=3, max_size=5))
    facts = {}
    for predicate in draw(st.lists(st.sampled_from([*CLEVR.relations, BIGGER, "same color"]), max_size=4)):
        arguments = draw(st.permutations(range(len(objects))))[: CLEVR.arity.get(predicate, 2)]
        facts[Fact(predicate, tuple(arguments), draw(st.booleans()))] = None
    condition = st.sampled_from([(), (Fact("behind", (COUNTED, 0)),)])
    counts = draw(st.lists(st.builds(Count, things, st.just(0), st.integers(0, 3), condition), max_size=1))
    return Description(tuple(objects), tuple(facts), tuple(counts))


@QUICK
@given(descriptions())
def test_written_descriptions_parse_back(description):
    written = CLEVR.text(description)
    parsed = parse(written, CLEVR)
    assert sorted(parsed.objects) == sorted(description.objects)
    assert CLEVR.text(parsed).split(". ")[: len(parsed.facts)] == written.split(". ")[: len(parsed.facts)]
    assert (len(parsed.facts), len(parsed.counts)) == (len(description.facts), len(description.counts))
    assert is_possible(parsed, CLEVR, 8) == is_possible(description, CLEVR, 8)


# One phrase for each role and meaning, since the others of its kind are read alike.
PHRASES = [*{entry: " ".join(phrase) for phrase, entry in lexicon_of(CLEVR).entries.items()}.values()]
SENTENCES = [text for name in READERS for text in table(name)]


@settings(QUICK, max_examples=500)
@given(
    st.sampled_from(SENTENCES),
    st.lists(
        st.tuples(st.integers(0, 12), st.integers(0, 2), st.sampled_from(PHRASES) | st.text()), max_size=3
    ),
)
def test_any_text_is_read_or_refused(sentence, slips):
    words = sentence.split()
    for start, length, phrase in slips:
        words[start : start + length] = [phrase]
    for read in (*READERS.values(), lambda text: PHOTOS.reading(parse_prompt(text, PHOTOS))):
        with suppress(InputError):
            assert read(" ".join(words))


def steps(read, text):
    """The lines of Python that reading it takes."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        with suppress(InputError):
            read(text)
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize(
    ("name", "start", "repeated", "end"),
    [
        ("descriptions", "", "the cube and ", "a ball"),
        ("descriptions", "a cube ", "left of and ", "behind a ball"),
        ("descriptions", "a cube left of ", "the ball, ", "the ball"),
        ("descriptions", "", "a cube left of a ball. ", ""),
        ("descriptions", "a cube ", ", ", "on a ball"),
        ("photos", "a ", "small, ", "cat"),
        ("edits", "", "make the cube red and ", "remove the ball"),
        ("prompts", "a cat left of a dog", ", best quality", ""),
    ],
)
def test_work_is_linear_up_to_the_limit(name, start, repeated, end):
    most = (MOST_CHARACTERS - 100) // len(repeated)
    short, long = (steps(READERS[name], start + repeated * times + end) for times in (most // 8, most))
    assert long < 10 * short
