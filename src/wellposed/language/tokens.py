"""Splits a sentence into the vocabulary's phrases and the function words of English."""

import difflib
from typing import NamedTuple

from wellposed.errors import InputError
from wellposed.language.vocabulary import Term, Vocabulary, words

_ROLES = {
    "a": "a|an|some",
    "the": "the|this|the same",
    "another": "another|a second|a third|a different|one more|yet another",
    "first": "the first",
    "second": "the second",
    "other": "the other",
    "third": "the third",
    "it": "it|itself",
    "thing": "object|thing|item|shape|one",
    "and": "and|but|while|with",
    ",": ",",
    "not": "not",
    "that": "that|which",
    "is": "is|are|be|should be|must be|sits|lies|stands|rests|goes",
    "filler": "there is|there are|there s|s|put|place|move|add|make|draw|show|please|also|both|directly|just|"
    "sitting|lying|standing|resting|placed|stacked|located|positioned|colored|coloured|does|"
    "a picture of|an image of|a photo of|a scene with|a render of",
}
FUNCTION_WORDS = {tuple(phrase.split()): role for role, text in _ROLES.items() for phrase in text.split("|")}
LONGEST = max(map(len, FUNCTION_WORDS))


class Token(NamedTuple):
    role: str  # "value", "relation", or a key of _ROLES
    text: str
    term: Term = Term(None, -1)


def tokenize(sentence: str, vocabulary: Vocabulary) -> list[Token]:
    """The longest phrase wins, and between equals the vocabulary's."""
    terms, rest, tokens = vocabulary.terms, words(sentence), []
    longest, start = max(vocabulary.longest, LONGEST), 0
    while start < len(rest):
        for length in range(longest, 0, -1):
            phrase = tuple(rest[start : start + length])
            if phrase in terms:
                role = "relation" if terms[phrase].attribute is None else "value"
                tokens.append(Token(role, " ".join(phrase), terms[phrase]))
                break
            if phrase in FUNCTION_WORDS:
                tokens.append(Token(FUNCTION_WORDS[phrase], " ".join(phrase)))
                break
        else:
            raise InputError(_unknown(rest[start], sentence, vocabulary))
        start += len(phrase)
    return [token for token in tokens if token.role != "filler"]


def _unknown(word: str, sentence: str, vocabulary: Vocabulary) -> str:
    known = [" ".join(phrase) for phrase in vocabulary.terms]
    nearest = difflib.get_close_matches(word, [*known, "another", "the", "and", "not", "object"], 3, 0.7)
    message = f'Unknown word "{word}" in "{sentence}". Nearest known: '
    if nearest:
        return message + ", ".join(nearest) + "."
    groups = {
        **vocabulary.attributes,
        "relations": map(vocabulary.relation_phrase, vocabulary.relations),
    }
    listing = "; ".join(f"{name}: {', '.join(values)}" for name, values in groups.items())
    return (
        message + ", ".join(difflib.get_close_matches(word, known, 3, 0)) + f". This model knows {listing}."
    )
