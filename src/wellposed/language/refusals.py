"""Messages for what is not understood. Each blames the word at fault."""

import difflib

from wellposed.errors import InputError
from wellposed.language import english
from wellposed.language.lexer import Token
from wellposed.language.lexicon import Lexicon
from wellposed.language.open_words import ADJECTIVES
from wellposed.language.syntax import Link, Noun, Unexpected, Unreadable
from wellposed.language.words import split

_LONGEST_QUOTE = 300
# With open nouns any word may be a noun, so a slip is looked for only among these.
_RELATION_WORDS = "left right front behind above below under beneath between beside next near inside".split()
_COMMON_WORDS = """
another object objects picture move remove delete replace make swap bigger smaller exactly the and not with
middle top back color same stack three four five far from
""".split()


def quoted(sentence: str) -> str:
    return sentence if len(sentence) <= _LONGEST_QUOTE else f"{sentence[:_LONGEST_QUOTE]}..."


def nearest(word: str, known: list[str]) -> list[str]:
    """Only words that a slip of the fingers could have turned into this one."""
    if len(word) > 30:
        return []
    shuffled = [other for other in known if len(word) > 2 and sorted(other) == sorted(word)]
    close = difflib.get_close_matches(word, known, 3, 0.75)
    close = [other for other in close if other[0] == word[0] or len(word) > 4]
    return [other for other in dict.fromkeys(shuffled + close) if other != word][:3]


def require_known(tokens: list[Token], sentence: str, lexicon: Lexicon) -> None:
    """For a closed vocabulary. A word of a broken phrase, such as "side", is left for the grammar to meet."""
    has_picture = any(token.role == "picture" for token in tokens)
    for token in tokens:
        is_style = has_picture and token.text in english.STYLES
        if token.role == "word" and not is_style and token.text not in lexicon.linking:
            raise InputError(_unknown(token.text, sentence, lexicon))


def _unknown(word: str, sentence: str, lexicon: Lexicon) -> str:
    vocabulary = lexicon.vocabulary
    message = f'Unknown word "{word}" in "{quoted(sentence)}".'
    colors = vocabulary.attributes.get("color") or vocabulary.attributes.get("colour")
    if word in english.COLORS and colors:
        return f"{message} This model's colors are {', '.join(colors)}."
    own = [part for phrase in vocabulary.terms for part in phrase if len(part) > 2]
    plurals = [phrase[-1] for phrase, entry in lexicon.entries.items() if entry.role == "values"]
    near = nearest(word, [*own, *_RELATION_WORDS, *_COMMON_WORDS]) or nearest(word, plurals)
    if near and word not in ADJECTIVES:  # "small" is no slip for "smaller"
        return f"{message} Nearest known: {', '.join(near)}."
    groups = {**vocabulary.attributes, "relations": map(vocabulary.relation_phrase, vocabulary.relations)}
    listing = "; ".join(f"{name}: {', '.join(values)}" for name, values in groups.items())
    return f"{message} This model knows {listing}. To check pictures of other things, use --model photos."


def explained(error: Unreadable, text: str, sentence: str, lexicon: Lexicon) -> InputError:
    if isinstance(error, Unexpected):
        return InputError(_unexpected(error, text, sentence, lexicon))
    return InputError(f'In "{quoted(sentence)}", {error}')


def _unexpected(error: Unexpected, text: str, sentence: str, lexicon: Lexicon) -> str:
    parts = error.parts[error.position :]
    # Small words are seldom at fault themselves, so what they lead to is blamed.
    leading = ("is", "are", "that", "not", "neither", "and", ",")
    culprit = next(part for part in parts if part.role not in leading)
    if culprit.role == "end":
        return f'"{quoted(sentence)}" stops short: an object must follow.'
    if parts[0].role == "not" and isinstance(culprit, Noun):
        return f'In "{quoted(sentence)}", "not" must come before a relation or an attribute. Or say "no".'
    word = " ".join(text[culprit.start : culprit.end].split())
    opening = f'In "{quoted(sentence)}",'
    if lexicon.vocabulary.open_nouns and not isinstance(culprit, Link):
        is_broken = culprit.role in ("to", "of")  # then the slip may be in a word nearby
        for other in split(sentence)[:100] if is_broken else split(word)[:1]:
            near = [] if other.key in lexicon.known else nearest(other.key, _RELATION_WORDS)
            if near:
                return f'Unknown word "{other.key}" in "{quoted(sentence)}". Nearest known: {near[0]}.'
    is_state = lexicon.vocabulary.open_nouns and parts[0].role in ("is", "are")  # "the cat is asleep"
    if is_state or culprit.role in ("unknown relation", "action", "into", "off"):
        vocabulary = lexicon.vocabulary
        known = ", ".join(map(vocabulary.relation_phrase, vocabulary.relations))
        return f'{opening} this model cannot judge "{word}". Its relations are: {known}.'
    if culprit.role == "or":
        return f'{opening} "or" is not understood. Give each choice as a description of its own.'
    if culprit.role == "of" and error.position:
        word = " ".join(text[error.parts[error.position - 1].start : culprit.end].split())
    return f'{opening} "{word}" is not understood here.'
