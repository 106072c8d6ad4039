"""Plurals and articles of English nouns."""

_IRREGULAR = dict(
    pair.split(":")
    for pair in """
    person:people man:men woman:women child:children foot:feet tooth:teeth goose:geese mouse:mice ox:oxen
    cactus:cacti fungus:fungi die:dice knife:knives wife:wives leaf:leaves loaf:loaves shelf:shelves
    bookshelf:bookshelves wolf:wolves calf:calves half:halves scarf:scarves hoof:hooves elf:elves
    thief:thieves tomato:tomatoes potato:potatoes mango:mangoes hero:heroes volcano:volcanoes
    mosquito:mosquitoes domino:dominoes torus:tori bus:buses minibus:minibuses octopus:octopuses
    walrus:walruses lens:lenses canvas:canvases iris:irises axe:axes quiche:quiches mustache:mustaches
    moustache:moustaches cookie:cookies brownie:brownies movie:movies smoothie:smoothies hoodie:hoodies
    selfie:selfies necktie:neckties bowtie:bowties veggie:veggies zombie:zombies collie:collies
    beanie:beanies magpie:magpies menu:menus emu:emus policeman:policemen fireman:firemen snowman:snowmen
    fisherman:fishermen businessman:businessmen gentleman:gentlemen
    """.split()
)
_SINGULAR = {many: one for one, many in _IRREGULAR.items()} | {"busses": "bus", "flamingoes": "flamingo"}
UNCHANGING = frozenset("sheep fish goldfish deer moose bison aircraft cattle salmon shrimp".split())
# One thing with a plural name.
PAIRED = frozenset(
    "skis scissors glasses sunglasses eyeglasses goggles binoculars headphones earphones pants trousers "
    "jeans shorts pliers tongs stairs".split()
)
_UNCOUNTED = frozenset("water food grass snow sand furniture luggage rice bread milk hay dirt".split())
_SINGULAR_IN_S = frozenset(
    "tennis gas lens canvas iris christmas atlas rhinoceros thermos news series species chassis trellis "
    "pelvis oasis axis debris paris mantis ibis sports".split()
)


def is_plural(word: str) -> bool:
    if word in _SINGULAR:
        return True
    return (
        len(word) > 2
        and word.endswith("s")
        and not word.endswith(("ss", "us", "'s"))
        and (word not in _SINGULAR_IN_S)
    )


def singular(word: str) -> str:
    """It also mends plurals that were made by adding an "s" to anything, such as "knifes" and "benchs"."""
    if word in _SINGULAR:
        return _SINGULAR[word]
    if not is_plural(word):
        return word.removesuffix("s") if word[:-1] in _IRREGULAR else word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes", "zzes")):
        return word[:-2]
    return word[:-1]


def head(noun: str) -> str:
    """The word that is inflected: "glass" in "wine glass", and "slice" in "slice of pizza"."""
    return noun.partition(" of ")[0].rpartition(" ")[2]


def plural(noun: str) -> str:
    first, of, rest = noun.partition(" of ")
    word = head(noun)
    return first.removesuffix(word) + _plural_word(word) + of + rest


def _plural_word(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word in UNCHANGING or is_plural(word):
        return word
    if word.endswith(("ch", "sh", "s", "x", "z")):
        return word + "es"
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return word[:-1] + "ies"
    return word + "s"


def with_article(phrase: str) -> str:
    if head(phrase) in _UNCOUNTED:
        return phrase
    if head(phrase) in PAIRED:
        return f"a pair of {phrase}"
    sounds_like_vowel = phrase.startswith((*"aeiou", "hour", "honest"))
    sounds_like_consonant = phrase.startswith(("uni", "use", "ute", "uku", "uri", "ufo", "eu", "one-"))
    return f"{'an' if sounds_like_vowel and not sounds_like_consonant else 'a'} {phrase}"
