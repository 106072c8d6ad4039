"""Tells nouns from verbs where any noun may occur. There is no list of nouns, so their neighbours decide."""

from wellposed.language.english import COLORS
from wellposed.language.inflection import PAIRED, is_plural
from wellposed.language.lexer import END, Token

ADJECTIVES = COLORS | frozenset(
    """
    small large big little tiny huge giant tall short long wide narrow thin thick fat old young new antique
    vintage modern wooden woolen metal plastic glass stone leather shiny fluffy furry cute pretty beautiful
    happy sad dirty clean empty full open round square flat dark light bright pale deep hot cold wet dry
    fresh ripe busy sunny snowy grassy sandy rocky rusty wild baby adult elderly colorful broken frozen
    fallen nice
    """.split()
)
SHADES = frozenset("dark light bright pale deep".split())
# A colour that is part of a name.
NAMES_WITH_COLOR = ("orange juice", "orange slice", "orange tree", "red wine", "white wine", "blue jay")
GARMENTS = frozenset(
    "shirt t-shirt suit dress jacket coat hat cap helmet uniform sweater wetsuit costume tie jeans shorts "
    "pants skirt bikini apron hoodie vest glasses sunglasses".split()
)
# After "in" or "on", they are a setting that has no box.
SETTINGS = frozenset("air dark wind rain sun sunlight shade night day morning evening flight display".split())
_NOUNS_LIKE_VERBS = frozenset(
    """
    building ceiling painting drawing railing awning clothing frosting icing topping dressing bedding pudding
    dumpling duckling seedling stocking earring wedding evening morning crossing landing lighting opening
    string spring swing sibling viking dining parking living sewing vending washing rocking frying cutting
    seaweed speed moped hundred flowerbed flatbed bobsled
    """.split()
)
_DETERMINERS = ("a", "the", "whose", "single", "some", "several", "many", "another", "number", "no", "each")
_OBJECT_STARTS = ("a", "the", "whose", "some", "several", "another", "it", "they", "each other", "something")
# Roles of words that are also nouns or adjectives: "a paint can", "the back seat", "a clock tower".
_ALSO_NOUNS = ("verb", "picture", "row", "stack", "pick", "suffix", "others", "ordinal", "degree", "in all")
_POSES = frozenset(
    "parked hanging hangs hang floating floats hovering hovers flying flies mounted displayed docked stopped "
    "shown pictured seen set".split()
)
_ACTIONS = frozenset(
    """
    hold wear ride eat drink play walk run jump look watch chase catch throw kick hit carry pull push drive
    sleep graze swim climb read talk smile wait grow fly float lean cover fill use feed lick bite sniff
    stare gaze pose travel cross pass follow hug kiss touch reach prepare enjoy overlook roam bark sing dance
    """.split()
)
_ACTING = frozenset(
    f"{verb}es" if verb.endswith(("ch", "sh", "s")) else f"{verb}s" for verb in _ACTIONS - {"drink", "cover"}
) | {"carries"}
_PERSONS = {"someone": "a", "somebody": "a", "anyone": "a", "nobody": "no"}
# A detector cannot tell who is speaking, nor how a picture was made.
_UNJUDGED = frozenset("me us myself selfie selfies screenshot screenshots".split())


def is_adjective(word: str) -> bool:
    return word in ADJECTIVES or (len(word) > 5 and word.endswith(("ed", "ful", "ous", "ish", "less")))


def is_verb(word: str) -> bool:
    """Of the common ones, in the forms that follow a subject: "hangs", "sleeping"."""
    return word in _POSES or word in _ACTING or (word.endswith("ing") and word[:-3] in _ACTIONS)


def tagged(tokens: list[Token]) -> list[Token]:
    """Each part of a noun gets the role "word", and a verb that cannot be judged the role "action"."""
    result: list[Token] = []
    determiner = END
    has_noun = False  # whether the phrase so far could be complete
    is_listed = False  # whether it follows "and", so that a verb may be plural
    for token, following, beyond in zip(tokens, [*tokens[1:], END], [*tokens[2:], END, END]):
        previous = result[-1] if result else END
        if token.text in _PERSONS:
            result.append(Token(_PERSONS[token.text], None, "", token.start, token.start))
            token.text = "person"
        elif token.text in _UNJUDGED and (following.role != "word" or is_verb(following.text)):
            token.role = "unjudged"
        elif token.text == "her" and following.role not in ("word", "value"):
            token.role = "it"
        elif token.text == "'s" and previous.role == "word" and following.role in ("word", "value"):
            previous.text += token.text
            previous.end = token.end
            has_noun = False
            continue
        elif (
            token.role == "word"
            or (token.role == "pose" and " " not in token.text)
            or _is_noun(token, previous, following, beyond)
        ):
            token.role = _role(token, previous, following, determiner, has_noun, is_listed)
        if token.role == "word":
            has_noun = has_noun or not is_adjective(token.text)
        elif token.role != "value":
            is_listed = token.role == "and" or (is_listed and token.role in _DETERMINERS)
            determiner = token
            has_noun = False
        result.append(token)
    return result


def _is_noun(token: Token, previous: Token, following: Token, beyond: Token) -> bool:
    """Whether a word of the grammar is used as part of a noun here."""
    if " " in token.text:
        return False
    opens = previous.role in _DETERMINERS and previous.text != "one"
    continues = previous.role in ("word", "value")
    if token.role in ("row", "stack") and following.role == "of":
        return continues or (token.role == "stack" and beyond.role == "word")  # "a pile of books"
    if token.role == "pick" and previous.role == "the" and token.text.endswith(("most", "est")):
        return False
    if token.role == "ordinal":
        return previous.role != "the"
    if token.role == "degree":
        return token.text == "way"
    if token.role == "verb" and not (opens or continues):
        return following.role not in _OBJECT_STARTS and following.role != "number"
    if token.role in _ALSO_NOUNS:
        return True
    if token.role in ("object", "objects"):
        return previous.role == "word" or following.role == "word"
    if token.text in ("new", "front", "outside", "inside", "opposite", "overhead", "faces", "support"):
        return opens or (token.text in ("new", "front") and following.role == "word")
    return False


def _role(
    token: Token, previous: Token, following: Token, determiner: Token, has_noun: bool, is_listed: bool
) -> str:
    word = token.text
    is_last = following.role not in ("word", "value")
    is_pose = token.role == "pose" or word in _POSES
    has_object = word in ("flying", "flies", "hanging", "hiding") and following.role in _OBJECT_STARTS
    is_placing = is_pose and not (has_object and previous.role == "word")
    verb = "pose" if is_placing else "action"
    if word == "set" and previous.text in ("tv", "television", "swing", "chess", "tea", "train", "drum"):
        return "word"
    if word in ("laden", "taken"):
        return "action"
    if previous.role in _DETERMINERS and previous.text != "one":
        return "word"  # "a stand", "a running shoe"
    is_participle = len(word) > 4 and word.endswith(("ing", "ed")) and word not in _NOUNS_LIKE_VERBS
    if previous.role not in ("word", "value"):
        follows_subject = previous.role in ("is", "are", "not", "that", "it", "they", "pose")
        if is_pose:
            return verb if is_last or follows_subject else "word"
        acts = is_participle or word in _ACTING or word in _ACTIONS
        return verb if acts and (follows_subject or (is_last and word.endswith("ing"))) else "word"
    if word in ("stand", "stands") and is_last:
        is_furniture = (word == "stand") != (is_listed or _is_many(previous, determiner))
        return "word" if is_furniture else verb
    if is_pose and (has_noun or is_last):
        return verb
    if is_participle:
        acts = is_last if word.endswith("ed") else has_noun or (is_last and previous.role == "value")
        return verb if acts else "word"
    if not has_noun:
        return "word"
    if following.role in ("a", "the", "whose", "it", "they", "each other") and previous.role == "word":
        return verb  # "the dog chases a ball", and a slip such as "a cat behnd a dog"
    if previous.role == "word" and is_plural(previous.text) and previous.text not in PAIRED:
        return verb  # "two dogs play"
    if word in _ACTING and not _is_many(END, determiner):
        return verb
    is_one = determiner.role in ("a", "another", "single") and determiner.text != "any"
    if is_one and is_last and is_plural(word) and word not in PAIRED:
        return verb  # "a bear lumbers through a forest"
    if word.endswith("ly") and word not in (
        "family",
        "fly",
        "butterfly",
        "dragonfly",
        "jelly",
        "lily",
        "belly",
    ):
        return verb if is_last or following.text.endswith(("ing", "s")) else "word"
    return verb if is_listed and word in _ACTIONS and word != "drink" else "word"


def _is_many(previous: Token, determiner: Token) -> bool:
    is_several = determiner.role == "number" and determiner.meaning > 1
    return is_plural(previous.text) or is_several or determiner.role in ("some", "several", "many")
