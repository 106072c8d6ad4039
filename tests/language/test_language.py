import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wellposed import ImpossibleDescription, InputError
from wellposed.language import labels
from wellposed.language.consistency import canonical, require_possible
from wellposed.language.description import UNSAID, Description, Fact
from wellposed.language.free_text import parse_free
from wellposed.language.lexicon import lexicon_of
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary

CLEVR = Vocabulary.load("clevr")
QUICK = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def meaning(text):
    return canonical(parse(text, CLEVR), CLEVR)


def brief(text):
    parsed = parse(text, CLEVR)
    facts = (f"{t.subject} {'not ' * t.negated}{t.predicate} {t.arguments[1]}" for t in parsed.facts)
    return ", ".join(CLEVR.noun_phrase(o).partition(" ")[2] for o in parsed.objects) + ": " + ", ".join(facts)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a red cube", "red cube: "),
        ("a cube and a ball", "cube, sphere: "),
        ("a cube and a cube", "cube, cube: "),
        (
            "a big, shiny and grey block under one little matte ball",
            "large gray metal cube, small rubber sphere: 0 below 1",
        ),
        ("a blue object in front of a red one", "blue object, red object: 0 front 1"),
        ("a cube isn\N{RIGHT SINGLE QUOTATION MARK}t behind a sphere", "cube, sphere: 0 not behind 1"),
        ("a red cube left of a red cube", "red cube, red cube: 0 left 1"),
        ("a red cube left of another", "red cube, red cube: 0 left 1"),
        ("a red cube left of another cube", "red cube, cube: 0 left 1"),
        ("another red cube left of the red cube", "red cube, red cube: 1 left 0"),
        ("a red cube on a ball; the cube behind a can", "red cube, sphere, cylinder: 0 above 1, 0 behind 2"),
        ("a cube on a ball. the red cube behind a can", "red cube, sphere, cylinder: 0 above 1, 0 behind 2"),
        ("a cube left of another. the second cube behind the other", "cube, cube: 0 left 1, 1 behind 0"),
        ("a cube red on a ball", "red cube, sphere: 0 above 1"),
        ("a cube on a ball. a cube behind a can", "cube, sphere, cylinder: 0 above 1, 0 behind 2"),
        ("a cube on a ball. it is behind a can", "cube, sphere, cylinder: 0 above 1, 0 behind 2"),
        ("a cube on a ball. a can behind it", "cube, sphere, cylinder: 0 above 1, 2 behind 0"),
        (
            "a sphere above one cylinder and left of another",
            "sphere, cylinder, cylinder: 0 above 1, 0 left 2",
        ),
        ("a cube on a ball left of a can", "cube, sphere, cylinder: 0 above 1, 1 left 2"),
        ("a cube on a ball is left of a can", "cube, sphere, cylinder: 0 above 1, 0 left 2"),
        ("a cube on a ball, which is left of a can", "cube, sphere, cylinder: 0 above 1, 1 left 2"),
        ("a cube left of a ball and a can", "cube, sphere, cylinder: 0 left 1, 0 left 2"),
        ("a cube and a ball left of a can", "cube, sphere, cylinder: 0 left 2, 1 left 2"),
        ("a cube left of a ball and a can on the cube", "cube, sphere, cylinder: 0 left 1, 2 above 0"),
        ("a cube left of and not behind a ball", "cube, sphere: 0 left 1, 0 not behind 1"),
        ("a cube left of a ball A can on the ball", "cube, sphere, cylinder: 0 left 1, 2 above 1"),
        ("a cube left of another cube. a ball on the second cube", "cube, cube, sphere: 0 left 1, 2 above 1"),
        ("1. a cube left of a ball\n2) a can\n- a red can", "cube, sphere, cylinder, red cylinder: 0 left 1"),
    ],
)
def test_what_people_type(text, expected):
    assert brief(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "A RED BLOCK IS TO THE LEFT OF THE BLUE BALL.",
        "red cube left of blue sphere",
        "put the red cube on the left of the blue sphere!",
        "a blue sphere right of a red cube",
        "a red cube left of\r\na blue\N{NO-BREAK SPACE}sphere",
        '"a red cube left-of a blue sphere"; a red cube left of a blue sphere',
    ],
)
def test_equivalent_spellings(text):
    assert meaning(text) == meaning("a red cube left of a blue sphere")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a red cub left of a sphere", r'"cub".*cube'),
        ("a pink cube", r'"pink".*purple'),
        (" .\n", "names no object"),
        ("a cube left of", "stops short"),
        ("left of a cube", "must come before"),
        ("a red blue cube", "more than one color"),
        ("a red left of a cube", "lacks its noun"),
        ("not a cube", "before a relation"),
        ("a cube sphere", "no relation"),
        ("a red cube left of a blue cube. the cube on a sphere", "could mean a red cube or a blue cube"),
        ("a cube. " * 2000, "limit"),
        ("a cube" + " and another" * 20, "Too many"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, CLEVR)


@pytest.mark.parametrize(
    "sentences",
    [
        ["a cube left of a ball", "the cube right of the ball"],
        ["a cube left of a ball", "the ball left of a can", "the can left of the cube"],
        ["a cube left of a ball", "the ball not right of the cube"],
        ["a cube left of a ball", "the ball left of a can", "the cube not left of the can"],
        ["a cube on a ball", "the cube left of the ball"],
        ["a cube on a ball", "the cube behind a can", "the can behind the ball"],
        ["a cube on a ball", "the ball on a can", "the can on a red cube"],
        ["a cube left of the cube"],
    ],
)
def test_exactly_the_clashing_sentences_are_named(sentences):
    innocent = "a green object behind a gray object"
    with pytest.raises(ImpossibleDescription) as caught:
        require_possible(parse(". ".join([innocent, *sentences]), CLEVR), CLEVR)
    assert all(f'"{sentence}"' in str(caught.value) for sentence in sentences)
    assert innocent not in str(caught.value)


@st.composite
def descriptions(draw, lowest=UNSAID):
    attributes = st.tuples(*(st.integers(lowest, count - 1) for count in CLEVR.counts))
    objects = draw(st.lists(attributes, min_size=2, max_size=5, unique=True))
    index = st.integers(0, len(objects) - 1)
    triplet = st.builds(Fact, st.sampled_from(CLEVR.relations_of(2)), st.tuples(index, index), st.booleans())
    triplets = draw(st.lists(triplet.filter(lambda t: t.subject != t.arguments[1]), max_size=6, unique=True))
    return Description(tuple(map(CLEVR.thing, objects)), tuple(triplets))


@QUICK
@given(descriptions())
def test_written_descriptions_parse_back(description):
    assert meaning(CLEVR.text(description)) == canonical(description, CLEVR)


@QUICK
@given(
    st.lists(st.sampled_from([" ".join(p) for p in lexicon_of(CLEVR).entries] + ["."] * 9), max_size=12)
    | st.lists(st.text())
)
def test_any_text_is_parsed_or_refused(parts):
    try:
        parsed = parse(" ".join(parts), CLEVR)
        require_possible(parsed, CLEVR, 8)
    except InputError as error:
        assert str(error)
    else:
        assert all(max(t.arguments) < len(parsed.objects) for t in parsed.facts)


@pytest.mark.parametrize("parser", [lambda text: parse(text, CLEVR), parse_free])
def test_repeats_do_not_multiply(parser):
    text = (
        "the cube and " * 300
        + "a can "
        + "left of and " * 200
        + "behind "
        + "the ball and " * 200
        + "the ball"
    )
    assert len(parser(text).facts) == 4


def test_the_papers_labels():
    rows = np.array([[0, 1, 1, 1, 0, 1, 0, 2, 0, 1, 5], [2, 0, 7, 0, 0, 3, 2, 8, 2, 2, 6]])
    decoded = labels.decode(rows, CLEVR)
    assert [CLEVR.text(d) for d in decoded] == [
        "a large red metal cube above a small blue rubber sphere",
        "a small yellow rubber cylinder",
    ]
    assert np.array_equal(np.concatenate([labels.encode(d, CLEVR) for d in decoded]), rows)
    with pytest.raises(InputError, match=r"labels\[0, 2\] is 9"):
        labels.decode(np.array([[0, 1, 9, 1, 0, 1, 0, 2, 0, 1, 5]]), CLEVR)


def test_own_vocabulary(tmp_path):
    path = tmp_path / "words.json"
    words = {
        "attributes": {"kind": {"coffee table": [], "sofa": ["couch"]}, "tone": ["crème"]},
        "relations": ["next to"],
    }
    path.write_text(json.dumps(words, ensure_ascii=False), encoding="utf-8-sig")
    vocabulary = Vocabulary.load(path)
    parsed = parse("A Crème couch next to a coffee table. the coffee table next to the sofa", vocabulary)
    require_possible(parsed, vocabulary)  # with no opposite declared, a relation may hold both ways
    assert parsed == Description(
        tuple(map(vocabulary.thing, [(1, 0), (0, UNSAID)])),
        (Fact("next to", (0, 1)), Fact("next to", (1, 0))),
    )
    assert Vocabulary.from_json(vocabulary.to_json()) == vocabulary


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "Upgrade"),
        ({"relations": []}, "list of names"),
        ({"relations": ["cube"]}, "two meanings"),
        ({"opposites": [["left", "up"]]}, "'up'"),
        ({"opposites": ["left", "right"]}, "pairs"),
        ({"oposites": []}, "unknown key"),
        ({"arity": {"left": 4}}, "1, 2 or 3"),
        ({"arity": {"left": 1}, "opposites": [["left", "right"]]}, "two things"),
    ],
)
def test_bad_vocabularies(change, message):
    with pytest.raises(InputError, match=message):
        Vocabulary.from_json({"attributes": {"shape": ["cube"]}, "relations": ["left", "right"]} | change)
