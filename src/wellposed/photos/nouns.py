"""How each noun is looked for. Any noun may be asked; these tables only say where DETR can help."""

from itertools import takewhile
from typing import NamedTuple

from wellposed.photos.colors import COLORS


def names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


COCO = names(
    """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
    stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe,
    backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat,
    baseball glove, skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl,
    banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch,
    potted plant, bed, dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven,
    toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush"""
)
EVERYDAY = COCO + names(
    """tree, flower, house, door, window, lamp, mirror, pillow, plate, box, basket, hat, helmet, guitar,
    camera, candle, balloon, flag, towel, trash can"""
)
# Regions are kept if they look like any of these, so the list ranges over all that a picture may show.
LANDMARKS = EVERYDAY + names(
    """building, tower, bridge, fence, wall, roof, road, sidewalk, grass, bush, rock, mountain, sky, cloud,
    water, sand, snow, sign, pole, street light, wheel, stairs, shelf, cabinet, desk, curtain, rug, picture,
    poster, blanket, bag, shirt, jacket, pants, dress, shoe, glasses, glove, watch, face, hand, hair, leaf,
    fruit, vegetable, bread, meat, egg, pot, jar, can, napkin, paper, pen, tool, toy, statue, machine,
    animal, fish, insect, ball, cube, cylinder"""
)

_SYNONYMS = {
    "person": "human, people",
    "bicycle": "pushbike",
    "car": "automobile",
    "motorcycle": "motorbike, motor bike, motor cycle",
    "airplane": "plane, aeroplane, aircraft, air plane",
    "traffic light": "traffic signal, stoplight, stop light",
    "fire hydrant": "hydrant",
    "backpack": "rucksack",
    "handbag": "purse",
    "tie": "necktie, neck tie",
    "skis": "ski, pair of skis",
    "snowboard": "snow board",
    "skateboard": "skate board",
    "surfboard": "surf board",
    "tennis racket": "tennis racquet, racket, racquet",
    "wine glass": "wineglass",
    "hot dog": "hotdog",
    "donut": "doughnut",
    "couch": "sofa",
    "potted plant": "houseplant, house plant, pot plant",
    "tv": "television, tv set",
    "laptop": "laptop computer",
    "remote": "remote control, tv remote",
    "keyboard": "computer keyboard",
    "cell phone": "cellphone, mobile phone",
    "microwave": "microwave oven",
    "refrigerator": "fridge",
    "scissors": "scissor, pair of scissors",
    "teddy bear": "teddy, stuffed bear",
    "hair drier": "hair dryer, hairdryer",
}
SYNONYMS = {word: name for name, words in _SYNONYMS.items() for word in names(words)}

# The adjective says nothing more.
REDUNDANT = {
    f"{adjective} {noun}": noun
    for adjective in ("young", "little", "small")
    for noun in ("boy", "girl", "child", "kid", "baby", "puppy", "kitten")
}

# Nouns that take in COCO's and more besides.
_BROADER = {
    "animal": "bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe",
    "vehicle": "car, motorcycle, bus, truck, train",
    "fruit": "banana, apple, orange",
    "vegetable": "broccoli, carrot",
    "table": "dining table",
    "ball": "sports ball",
    "bike": "bicycle, motorcycle",
    "bag": "backpack, handbag",
    "luggage": "suitcase",
    "plant": "potted plant",
    "phone": "cell phone",
    "glass": "wine glass",
    "computer": "laptop",
    "bat": "baseball bat",
    "glove": "baseball glove",
    "mouse": "mouse",  # COCO's is a computer's
}
BROADER = {word: names(narrower) for word, narrower in _BROADER.items()}

# A kind of one of COCO's nouns, and the other kinds that it must look more like than.
_KINDS = {
    "man, guy, gentleman": ("person", "woman, girl"),
    "woman, lady": ("person", "man, boy"),
    "boy": ("person", "man, woman, girl"),
    "girl": ("person", "man, boy"),
    "child, kid, baby, toddler": ("person", "man, woman"),
    "adult": ("person", "child"),
    "puppy": ("dog", "dog"),
    "kitten": ("cat", "cat"),
    "mug": ("cup", "cup"),
    "smartphone": ("cell phone", "cell phone"),
}
KINDS = {word: (name, names(rivals)) for words, (name, rivals) in _KINDS.items() for word in names(words)}


class Test(NamedTuple):
    """A found thing passes if it looks about as much like `phrase` as like any of `rivals`."""

    phrase: str
    rivals: tuple[str, ...]


class Search(NamedTuple):
    query: str  # for the open-vocabulary detector
    classes: tuple[str, ...] = ()  # for DETR
    tests: tuple[Test, ...] = ()
    colors: tuple[str, ...] = ()  # of a name such as "black and white cat"


def search_for(noun: str) -> Search:
    """A sofa is COCO's couch, and a fire truck is a truck that looks like a fire truck."""
    name = SYNONYMS.get(noun) or REDUNDANT.get(noun, noun)
    if name in BROADER:
        return Search(name, BROADER[name])
    if name in COCO:
        return Search(name, (name,))
    if name in KINDS:
        parent, rivals = KINDS[name]
        return search_for(parent)._replace(tests=(Test(name, rivals),))
    words = name.split()
    leading = list(takewhile(lambda word: word in (*COLORS, "grey", "and"), words[:-1]))
    if "and" in leading[1:-1]:
        colors = tuple(word.replace("grey", "gray") for word in leading if word != "and")
        return search_for(" ".join(words[len(leading) :]))._replace(colors=colors)
    for start in range(1, len(words)):
        head = " ".join(words[start:])
        if any(head in table for table in (SYNONYMS, BROADER, COCO, KINDS)):
            plain = search_for(head)
            return plain._replace(tests=(*plain.tests, Test(name, (head,))))
    return Search(name)
