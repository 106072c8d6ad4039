"""Drafts a vocabulary from captions.

The grammar with open nouns finds the noun phrases, which give the nouns and their attributes. What stands
between two known things, and is not English that the grammar knows, is a relation of the data's own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from wellposed.errors import InputError
from wellposed.language import english, lexer, nouns
from wellposed.language.description import Description
from wellposed.language.lexer import END, Token
from wellposed.language.lexicon import lexicon_of
from wellposed.language.open_words import SHADES, is_adjective
from wellposed.language.parser import parse, require_short
from wellposed.language.phrases import parts_of
from wellposed.language.refusals import nearest
from wellposed.language.syntax import Noun
from wellposed.language.vocabulary import Vocabulary

type Entries = dict[str, list[str]]
"""Names, each with its synonyms."""

MOST_READ = 5000  # captions, spread evenly over the data
RARE = 0.002  # the share of captions that a word needs, to be worth learning
MOST_WORDS = 200  # nouns, adjectives and relations together
OPEN = Vocabulary({"noun": {}}, {}, "noun", open_nouns=True)
CLASSES = {
    "size": frozenset("tiny small little medium large big huge giant".split()),
    "color": english.COLORS | frozenset("lime mint peach coral amber lavender cream aqua".split()),
    "material": frozenset("wooden metal metallic plastic glass stone leather rubber fabric paper".split()),
}
SYNONYMS = {"grey": "gray", "big": "large", "little": "small", "golden": "gold", "metallic": "metal"}
OPPOSITES = [
    ("west of", "east of"),
    ("north of", "south of"),
    ("higher than", "lower than"),
    ("taller than", "shorter than"),
]
SYMMETRIC = tuple(
    "overlap touch cross intersect parallel perpendicular opposite across connect align".split()
)
# Before one of the grammar's relations, any other word only dresses it up: "nested inside", "floating above".
_WEAKENING = frozenset("almost nearly partly partially half halfway mostly barely hardly".split())
_SETTING = re.compile(
    r"\b(?:on|against|over|with) (?:an? |the )?(?:[\w-]+ ){0,3}?(?:background|backdrop)\b", re.IGNORECASE
)
# They may stand beside a relation without being part of it.
_FRAMING = frozenset(["is", "are", "that", "not", "pose", "degree", "filler", "there"])
_BREAKS = frozenset([",", "and", ":", "(", ")", "end"])
_STARTS = nouns.STARTS - {"word"}


class Draft(Vocabulary):
    """A vocabulary that leaves out rare words, so that a few captions cannot be read with it."""


def read_caption(caption: str, vocabulary: Vocabulary) -> Description:
    """`parse`, passing over what is said of the background, and clauses that name nothing, such as styles."""
    with suppress(InputError):
        return parse(caption, vocabulary)
    return parse(_about_things(caption, vocabulary), vocabulary)


def _about_things(caption: str, vocabulary: Vocabulary) -> str:
    require_short(caption)
    lexicon = lexicon_of(vocabulary)
    kept = []
    for clause in re.split(r"(?<=[,.;])", _SETTING.sub("", caption)):
        roles = {token.role for tokens in lexer.sentences(clause, lexicon) for token in tokens}
        if "word" not in roles or roles & {"value", "values", "it", "they"}:
            kept.append(clause)
    return "".join(kept).strip(" ,") or caption


def draft(captions: Sequence[str], known: Vocabulary | None = None) -> Vocabulary:
    """The words that these captions use, without those too rare to learn. A `known` one gives the things.

    >>> draft(["a red disc inside a blue frame", "a blue disc touching a red frame"]).relations
    {'in': ['inside'], 'touching': []}
    """
    captions = [_SETTING.sub("", caption) for caption in captions[:: 1 + len(captions) // MOST_READ]]
    for caption in captions:
        require_short(caption)
    least = RARE * len(captions)
    attributes = known.attributes if known else _attributes(_noun_phrases(captions), least)
    noun = known.noun if known else "shape"
    vocabulary = replace(Vocabulary.load("photos"), attributes=attributes, noun=noun, open_nouns=False)
    vocabulary = _only_stated(_with_own_relations(vocabulary, captions, least), captions, least)
    count = sum(vocabulary.counts) + len(vocabulary.relations)
    if count > MOST_WORDS:
        raise InputError(
            f"The captions use {count} nouns, adjectives and relations, and a draft may have {MOST_WORDS}. "
            "Choose those to learn with --vocabulary."
        )
    return Draft.from_json(vocabulary.to_json(), "The vocabulary drafted from the captions")


def outline(vocabulary: Vocabulary) -> str:
    """A line for each attribute and for the relations, to show to a person."""
    lines = [f"{name}: {_listed(values)}" for name, values in vocabulary.attributes.items()]
    lines.append(f"relations: {', '.join(map(vocabulary.relation_phrase, vocabulary.relations))}")
    if vocabulary.opposites:
        lines.append(f"opposites: {', '.join(map('/'.join, vocabulary.opposites))}")
    if vocabulary.symmetric:
        lines.append(f"symmetric: {', '.join(vocabulary.symmetric)}")
    return "\n".join(f"  {line}" for line in lines)


def _listed(entries: Entries) -> str:
    return ", ".join(f"{name} ({', '.join(more)})" if more else name for name, more in entries.items())


# Things.


def _noun_phrases(captions: Iterable[str]) -> Counter[tuple[str, ...]]:
    """The words of each noun phrase, with its last in the singular, and how often it is used."""
    determined: Counter[tuple[str, ...]] = Counter()
    bare: Counter[tuple[str, ...]] = Counter()
    for caption in captions:
        for tokens in lexer.sentences(caption, lexicon_of(OPEN)):
            with suppress(InputError):
                for part, following in pairwise([*parts_of(tokens, OPEN, is_lenient=True), END]):
                    if isinstance(part, Noun) and part.values:
                        phrase = _words(part.values["noun"])
                        # In "a disc west of a ring", the first phrase seems to end in "west".
                        if following.role in ("of", "to", "from"):
                            phrase = phrase[:-1] if phrase[1:] and not _is_quality(phrase[-2]) else ()
                        if phrase:
                            (determined if part.determiner or part.number else bare)[phrase] += 1
    # Without an article, a phrase is a style or part of a relation, unless that is how things are named.
    phrases = bare + determined if bare.total() > 2 * determined.total() else determined
    # In "disc west of ring", which seems to be one phrase, a noun stands before the end.
    heads = {phrase[-1] for phrase in phrases}
    return Counter(
        {key: n for key, n in phrases.items() if " of " not in key[-1] or heads.isdisjoint(key[:-1])}
    )


def _words(phrase: str) -> tuple[str, ...]:
    """Here "dark blue" is one word, and so is "cup of tea"."""
    found: list[str] = []
    for word in phrase.split():
        previous = found[-1] if found else ""
        is_shade = previous in SHADES and word in CLASSES["color"]
        if is_shade or word == "of" or "of" in previous.split():
            found[-1] += f" {word}"
        else:
            found.append(word)
    return tuple(found)


def _attributes(phrases: Counter[tuple[str, ...]], least: float) -> dict[str, Entries]:
    phrases = _with_compounds(phrases)
    heads: Counter[str] = Counter()
    adjectives: Counter[str] = Counter()
    for (*modifiers, head), count in phrases.items():
        heads[head] += count
        adjectives.update(dict.fromkeys(modifiers, count))
    # A word has one meaning, so "orange" is the fruit or the colour, whichever is the commoner.
    shapes = _entries(Counter({word: n for word, n in heads.items() if n >= adjectives[word]}), least)
    qualities = _entries(Counter({word: n for word, n in adjectives.items() if n > heads[word]}), least)
    if not shapes:
        raise InputError('No things were found in the captions. Write them like "a red disc left of a ring".')
    attributes = {"shape": shapes}
    for name, group in _groups(list(qualities), phrases).items():
        attributes[name] = {word: qualities[word] for word in group}
        if len(group) == 1:  # a network needs something to tell it from
            attributes[name][f"non-{group[0]}"] = []
    return attributes


def _with_compounds(phrases: Counter[tuple[str, ...]]) -> Counter[tuple[str, ...]]:
    """Joins "coffee" to "table": it is no adjective, and stands only there."""
    followers = defaultdict(set)
    for phrase in phrases:
        for word, following in pairwise(phrase):
            followers[word].add(following)
    joined: Counter[tuple[str, ...]] = Counter()
    for (*modifiers, head), count in phrases.items():
        noun = following = head
        while modifiers and followers[modifiers[-1]] == {following} and not _is_quality(modifiers[-1]):
            following = modifiers.pop()
            noun = f"{following} {noun}"
        joined[*modifiers, noun] += count
    return joined


def _is_quality(word: str) -> bool:
    return is_adjective(word) or _class_of(word) is not None


def _class_of(word: str) -> str | None:
    return next((name for name, members in CLASSES.items() if word.split()[-1] in members), None)


def _entries(counts: Counter[str], least: float) -> Entries:
    """The common words, with their other spellings and their slips of the keyboard as synonyms."""
    entries: Entries = {}
    for word, count in counts.most_common():
        same = [name for name in entries if SYNONYMS.get(name, name) == SYNONYMS.get(word, word)]
        if not same and count < max(2, least) and not _is_quality(word):
            same = nearest(word, [name for name in entries if counts[name] >= 20 * count])
        if same:
            entries[same[0]].append(word)
        elif count >= least and len(entries) <= MOST_WORDS:
            entries[word] = []
    return entries


def _groups(adjectives: list[str], phrases: Iterable[tuple[str, ...]]) -> dict[str, list[str]]:
    """Adjectives are values of one attribute if they describe the same noun, but never together."""
    beside = defaultdict(set)
    described = defaultdict(set)
    for *modifiers, head in phrases:
        for word in modifiers:
            beside[word].update(modifiers)
            described[word].add(head)

    def fits(word: str, group: list[str]) -> bool:
        return beside[word].isdisjoint(group) and any(described[word] & described[other] for other in group)

    groups = {name: [word for word in adjectives if _class_of(word) == name] for name in CLASSES}
    others: list[list[str]] = []
    for word in adjectives:
        if _class_of(word) is None:
            group = next((group for group in others if fits(word, group)), None)
            if group is None:
                others.append([word])
            else:
                group.append(word)
    groups |= {f"quality{number}": group for number, group in enumerate(others, 1)}
    return {name: group for name, group in groups.items() if group}


# Relations.


def _with_own_relations(vocabulary: Vocabulary, captions: Iterable[str], least: float) -> Vocabulary:
    """Adds the phrases that the grammar does not know. "Overlaps" and "overlapping" are one relation."""
    relations = dict(vocabulary.relations)
    forms: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    objects: Counter[tuple[str, ...]] = Counter()
    for caption in captions:
        for tokens in lexer.sentences(caption, lexicon_of(vocabulary)):
            for run, has_object in _unknown_links(tokens, vocabulary.noun):
                phrase = " ".join(token.text for token in run)
                last = run[-1]
                is_known = last.role == "relation" and last.meaning in relations and last.text != "by"
                if is_known and has_object and _WEAKENING.isdisjoint(phrase.split()):
                    written = relations[last.meaning] or [last.meaning]
                    relations[last.meaning] = list(dict.fromkeys([*written, phrase]))
                else:
                    stem = tuple(map(_stem, phrase.removesuffix(" of").split()))
                    forms[stem][phrase] += 1
                    objects[stem] += has_object
    arity = dict(vocabulary.arity)
    symmetric = list(vocabulary.symmetric)
    for stem, counts in forms.items():
        name, *synonyms = (phrase for phrase, _ in counts.most_common())
        if counts.total() < least:
            continue
        relations[name] = [name, *synonyms] if synonyms else []
        if 2 * objects[stem] < counts.total():
            arity[name] = 1
        elif any(word.startswith(SYMMETRIC) for word in name.split()):
            symmetric.append(name)
    opposites = (*vocabulary.opposites, *OPPOSITES)
    return replace(
        vocabulary, relations=relations, arity=arity, symmetric=tuple(symmetric), opposites=opposites
    )


def _stem(word: str) -> str:
    return re.sub(r"(.)\1$", r"\1", re.sub(r"(?<=...)(?:ing|es|s|e)$", "", word))


def _unknown_links(tokens: list[Token], noun: str) -> Iterator[tuple[list[Token], bool]]:
    """Each phrase with an unknown word that follows a noun, and whether a thing follows it."""
    run: list[Token] | None = None  # it is None where no phrase may begin
    for token, following in pairwise([*tokens, END, END]):
        # The article of "in the corner" begins no thing.
        starts = token.role in _STARTS and not (token.role in ("a", "the") and following.role not in _STARTS)
        if starts or token.role in _BREAKS:
            if run and any(item.role in ("word", "unknown relation") for item in run):
                yield run, starts
            is_noun = token.role in ("value", "values") and token.meaning[0] == noun
            run = [] if is_noun or token.role == "and" or following.role in _FRAMING else None
        elif run is not None and (run or token.role not in _FRAMING):
            run.append(token)


def _only_stated(vocabulary: Vocabulary, captions: Sequence[str], least: float) -> Vocabulary:
    """Keeps the relations that enough captions affirm."""
    stated: Counter[str] = Counter()
    for caption in captions:
        with suppress(InputError):
            stated.update(
                fact.predicate for fact in read_caption(caption, vocabulary).facts if not fact.negated
            )
    kept = {name: more for name, more in vocabulary.relations.items() if stated[name] >= max(1, least)}
    if not kept:
        raise InputError('No caption states a relation. Write them like "a red disc left of a ring".')
    if "in" in kept:  # the clearer word, for what the model writes
        kept["in"] = ["inside", *kept["in"][1:]]
    return replace(
        vocabulary,
        relations=kept,
        arity={name: count for name, count in vocabulary.arity.items() if name in kept},
        symmetric=tuple(name for name in vocabulary.symmetric if name in kept),
        opposites=tuple(pair for pair in vocabulary.opposites if kept.keys() >= {*pair}),
    )
