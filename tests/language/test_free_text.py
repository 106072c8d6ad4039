import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wellposed import ImpossibleDescription, InputError
from wellposed.language.free_text import parse_free
from wellposed.language.lexicon import lexicon_of
from wellposed.language.parser import parse
from wellposed.language.stated import parse_stated
from wellposed.language.vocabulary import Vocabulary


def facts(text):
    wording = parse_free(text)
    names = ["+".join(text[start:end] for start, end in noun.spans) for noun in wording.nouns]
    return ", ".join(
        f"{names[t.subject]} {'not ' * t.negated}{t.predicate} {names[t.arguments[1]]}" for t in wording.facts
    )


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a cat left of a dog. a lamp above the cat", "cat+cat left dog, lamp above cat+cat"),
        ("A photo of a black cat to the left of a dog in a garden, oil painting, 4k", "black cat left dog"),
        ("oil painting, cat left of dog, sunset and clouds", "cat left dog"),
        ("a cup of coffee is behind a laptop with a sticker and a plant", "cup of coffee behind laptop"),
        ("a man wearing a hat in front of a dog", "man front dog"),
        ("a room with a cat under a table", "cat under table"),
        ("In a garden a cat sitting to the right of a dog", "cat right dog"),
        ("To the left of the dog sits a cat", "cat left dog"),
        ("a cat above and left of a dog", "cat above dog, cat left dog"),
        ("a cat left of a dog and a bird", "cat left dog, cat left bird"),
        ("cats and dogs under a tree", "cats under tree, dogs under tree"),
        ("a cat isn\N{RIGHT SINGLE QUOTATION MARK}t left of a dog", "cat not left dog"),
        ("a jack-in-the-box left-of a t-shirt", "jack-in-the-box left t-shirt"),
        ("a black cat sleeps. it is left of a dog", "black cat left dog"),
        ("a red car left of a bus. a bird above the red one", "red car+red left bus, bird above red car+red"),
        ("a <toy> left of a stand with the rule of <fruit>.", "<toy> left stand"),
        ("a cat left of\r\na dog\r\na lamp above the dog", "cat left dog+dog, lamp above dog+dog"),
        ("a cat\r\nleft of a dog", "cat left dog"),
        ("a woman with long red hair standing in front of a waterfall", "woman front waterfall"),
        ("a knight in armor with a sword next to a horse", "knight near horse"),
        ("a boy reading a book under a tree", "boy under tree"),
        ("a vase filled with flowers on a table", "vase on table"),
        ("a cat napping peacefully a few feet behind a bench --ar 16:9", "cat behind bench"),
        ("a rabbit sitting on a turtle's back", "rabbit on turtle"),
        ("a lamp over a table. a cat by a window", "lamp above table, cat near window"),
        ("a toaster below a traffic light", "toaster below traffic light"),
        ("film still of a fox behind a log", "fox behind log"),
        ("a polaroid of a statue of a lion above a door", "statue above door"),
        ("a man with glasses and a beard in front of a shelf", "man front shelf"),
        ("a bike without wheels parked behind a shed", "bike behind shed"),
        ("a room with a lamp standing next to a sofa", "lamp near sofa"),
        ("a tray with a cup on it", "cup on tray"),
    ],
)
def test_relations_are_found_in_free_text(text, meaning):
    assert facts(text) == meaning


@pytest.mark.parametrize(
    "text",
    [
        "",
        "two plums on the tree",
        "view from above, a city",
        "a man left behind",
        "a cat on the left side of the picture",
        "under the sea, colourful fish",
        "it is dark under the clouds",
        "sunset over the front of a house",
        "1girl, hair between eyes, mole under eye, arms behind head",
        "a castle with mountains in the background",
        "a woman in front of a white backdrop",
        "a fight between a lion and a tiger",
        "a dog barking at a cat on a fence",
        "a student working on a laptop",
        "a suitcase with stickers on it",
        "a cart pulled by a horse, a room lit by a candle, a coat over a shirt",
        "men in the back of a truck",
    ],
)
def test_text_with_no_relation_is_left_alone(text):
    wording = parse_free(text, listed=True)
    assert (wording.text, wording.nouns, wording.facts) == (text, (), ())


@pytest.mark.parametrize(
    "text",
    [
        "a red cube left of a blue sphere. a cylinder behind the cube",
        "a ball above a cube and left of a can",
        "a cube and a ball not left of a can",
        "a cube left of a ball and a can below the cube",
        "a ball above one cylinder and left of another",
        "a cube left of a cube. the first cube behind a ball. it is above a can",
    ],
)
def test_it_is_the_same_language(text):
    assert parse_free(text).facts == parse(text, Vocabulary.load("clevr")).facts


def test_a_listing_names_each_noun_once_and_keeps_the_rest():
    wording = parse_free("a photo of a red apple left of a pear in a tree. a lime above the apple, 4k", True)
    assert wording.text == "a photo of a red apple, a pear and a lime in a tree, 4k"
    assert [wording.text[slice(*noun.spans[0])] for noun in wording.nouns] == ["red apple", "pear", "lime"]


def test_a_weight_survives_the_listing():
    assert parse_free("a (plum:1.2) left of a ((pear))", True).text == "a (plum:1.2) and a ((pear))"


def test_a_contradiction_is_named():
    with pytest.raises(ImpossibleDescription, match="the dog left of the cat"):
        parse_free("a cat left of a dog. the dog left of the cat")


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        (
            "a red car left of a blue car. a bird above the car",
            'a red car to the left of a blue car; unsure of "above the car", so left to the model',
        ),
        ("a cat chasing a mouse under a table", 'unsure of "under a table", so nothing is steered'),
        ("a house under construction, on a sunny day", "no relation, so nothing is steered"),
        ("a (vase:1.2) between two candles", "a vase between two candles"),
    ],
)
def test_the_reading_says_what_is_unsure(text, reading):
    assert parse_free(text).reading() == reading


def test_a_number_gives_each_thing_a_place():
    description, owners = parse_free("two red cats left of a vase between candles").one_by_one()
    assert owners == (0, 0, 1, 2, 2)
    assert description.objects[1].values == (("noun", "cat"), ("color", "red"))
    assert [fact[:2] for fact in description.facts] == [
        ("left", (0, 2)),
        ("left", (1, 2)),
        ("between", (2, 3, 4)),
    ]


@pytest.mark.parametrize(
    ("prompt", "stated", "named"),
    [
        ("a Cat, asleep, and (two dogs:1.2) under a tree", "a cat left of a dog", [["Cat"], ["dogs"]]),
        (
            "a blue car, an old red sports car",
            "a red car behind a blue car",
            [["red sports car"], ["blue car"]],
        ),
        ("a lighthouse at night, lighthouse", "a white lighthouse on the left", [["lighthouse"] * 2]),
        ("a cat left of a dog", "", []),
    ],
)
def test_stated_relations_find_their_nouns_in_the_prompt(prompt, stated, named):
    wording = parse_stated(prompt, stated)
    assert wording.text == prompt
    assert [[prompt[start:end] for start, end in noun.spans] for noun in wording.nouns] == named


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ("a cat left of a bird", '"bird" cannot be steered, since the prompt does not name it'),
        ("a red cat left of a black cat", '"red cat" cannot be steered'),
        ("a cat chasing a dog", "chasing"),
        ("no cat left of a dog", "cannot keep any out"),
        ("a cat bigger than a dog", '"bigger than"'),
        ("a cat and a dog", "no relation"),
    ],
)
def test_stated_relations_are_understood_whole_or_refused(stated, message):
    with pytest.raises(InputError, match=message):
        parse_stated("a cat and a dog", stated)


# One phrase for each role and meaning, since the others of its kind are read alike.
PHRASES = [
    *{entry: " ".join(p) for p, entry in lexicon_of(Vocabulary.load("photos")).entries.items()}.values()
]
PHRASES += [*"cat dogs red photo <x> . , - \n and a the behind under left".split(" ")] * 20


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PHRASES) | st.text(max_size=4), max_size=16), st.booleans())
def test_any_text_is_parsed_or_refused(parts, listed):
    try:
        wording = parse_free(" ".join(parts), listed)
    except InputError as error:
        assert str(error)
    else:
        assert {i for t in wording.facts for i in t.arguments} == {*range(len(wording.nouns))}
        assert wording.reading() and len(wording.one_by_one()[1]) >= len(wording.nouns)
        assert all(noun.spans and all(wording.text[a:b] for a, b in noun.spans) for noun in wording.nouns)
