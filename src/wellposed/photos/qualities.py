"""Tells the words that describe a thing, as in "wooden dog", from those that name it, as in "hot dog".

The detector finds the thing whatever is said of it: a random adjective passes for half of all things.
So a quality is refused, where it would otherwise be answered by chance.
"""

from wellposed.language.open_words import is_adjective
from wellposed.photos.colors import COLORS
from wellposed.photos.nouns import LANDMARKS, REDUNDANT, SYNONYMS, names

_QUALITIES = frozenset(
    """
    toy fake robot model cartoon miniature wood steel iron brass copper gold golden silver bronze marble
    ceramic porcelain concrete brick cardboard paper rubber wicker wool cotton silk velvet denim metallic
    ancient rustic fancy elegant ugly lovely angry sleepy hungry hairy skinny slim chubby blond blonde bald
    heavy soft hard smooth rough plain smaller larger bigger taller shorter older younger massive enormous
    transparent clear asleep awake dead real raw rotten lone
    """.split()
)
# Names of kinds that begin like a description.
_NAMES = frozenset(
    names(
        """stuffed animal, baby carriage, baby stroller, baby bottle, light bulb, light switch, light fixture,
        hot tub, hot air balloon, paper towel, paper clip, rubber duck, rubber band, flat iron, hard hat,
        hard drive, mashed potato, fried egg, dining chair, frying pan, cutting board, ironing board,
        washing machine, sewing machine, vending machine, rocking chair, rocking horse, rolling pin,
        watering can, shopping cart, shopping bag, sleeping bag, swimming pool, parking lot, steering wheel,
        bowling ball, bowling pin, running shoe, ceiling fan, wedding cake, wedding dress, fishing rod,
        playing card, measuring cup, filing cabinet, walking stick, speed boat, wild boar"""
    )
).union(LANDMARKS, REDUNDANT, SYNONYMS)


def unjudged(noun: str) -> tuple[list[str], str]:
    """The qualities in a noun phrase, and the name that is left without them."""
    words = noun.split()
    qualities = []
    kept = []
    while len(words) > 1 and " ".join(words) not in _NAMES and words[1] != "of":
        word = words.pop(0)
        if _is_quality(word):
            qualities.append(word)
        else:
            kept.append(word)
    return qualities, " ".join([*kept, *words])


def _is_quality(word: str) -> bool:
    if word in (*COLORS, "grey"):
        return False
    is_participle = len(word) > 6 and word.endswith("ing")
    return word in _QUALITIES or is_adjective(word) or is_participle or word.endswith("'s")
