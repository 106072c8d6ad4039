"""Turns sentences into objects and (subject, relation, object) triplets. docs/language.md has the rules."""

import re
import unicodedata

from wellposed.errors import InputError
from wellposed.language.description import Description
from wellposed.language.edits import Edit
from wellposed.language.grammar import DETERMINERS, ORDINALS, Phrase, Reading
from wellposed.language.tokens import Token, tokenize
from wellposed.language.vocabulary import Vocabulary

MOST_CHARACTERS = 10_000


def require_short(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"The description has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}.")


def parse(text: str, vocabulary: Vocabulary) -> Description:
    """Raises InputError for text that cannot be understood. Contradictions are left to `consistency`."""
    require_short(text)
    scene = Reading(len(vocabulary.counts), lambda said: vocabulary.noun_phrase(vocabulary.thing(said)))
    sentence, tokens = "", list[Token]()
    text = re.sub(r"(?m)^[ \t]*\d+[.)][ \t]", "", unicodedata.normalize("NFKC", text))  # numbered lists
    for piece in re.split(r"[.;!?\n\r\N{IDEOGRAPHIC FULL STOP}]", text):
        # A line that stops in mid-sentence runs on into the next.
        piece = " ".join(piece.split())
        sentence = f"{sentence} {piece}".strip()
        tokens += tokenize(piece, vocabulary)
        last = next((token for token in reversed(tokens) if token.role not in (",", "and")), None)
        if last is None or last.role not in ("relation", "a", "the", "is", "not", "that"):
            scene.add(sentence, _phrases(tokens, sentence, vocabulary))
            sentence, tokens = "", []
    if sentence:
        raise InputError(f'"{sentence}" stops short: an object must follow.')
    if not scene.objects:
        example = vocabulary.noun_phrase(vocabulary.thing((0,) * len(vocabulary.counts)))
        raise InputError(f'The description names no object. Try "{example}".')
    return scene.description(vocabulary.thing)


def parse_edit(text: str, vocabulary: Vocabulary) -> Edit:
    return Edit(parse(text, vocabulary))


def _phrases(tokens: list[Token], sentence: str, vocabulary: Vocabulary) -> list[Phrase]:
    phrases: list[Phrase] = []
    joiners: set[str] = set()
    for token in tokens:
        last = phrases[-1] if phrases else Phrase(set(), complete=True)
        if token.role in ("and", ",", "not", "is", "that"):
            joiners.add(token.role)
            continue
        if token.role == "relation":
            phrases.append(
                Phrase(joiners, complete=True, relation=list(vocabulary.relations)[token.term.value])
            )
        elif "not" in joiners:
            raise InputError(f'In "{sentence}", "not" must come before a relation.')
        elif token.role in (*DETERMINERS, "it"):
            phrases.append(Phrase(joiners, token.role, complete=token.role == "it"))
        else:
            attribute = token.term.attribute
            # A vocabulary's noun need not come last: further attributes may follow it directly.
            trailing = last.values and not joiners and attribute not in (None, *last.values)
            if (last.complete and not trailing) or (joiners and not last.values):
                last = Phrase(joiners)
                phrases.append(last)
            if (
                attribute is not None
                and last.values.setdefault(attribute, token.term.value) != token.term.value
            ):
                raise InputError(
                    f'In "{sentence}", an object has more than one {[*vocabulary.attributes][attribute]}.'
                )
            if token.text == "one" and last.determiner is None and not last.values:
                last.determiner = "a"  # "one cube", and not "the red one"
            else:
                last.complete |= attribute in (None, vocabulary.noun_index)
                last.generic = attribute is None and token.text != "one"
        joiners = set()
    for phrase in phrases:
        if not phrase.complete and (phrase.values or phrase.determiner not in ("another", *ORDINALS)):
            raise InputError(
                f'In "{sentence}", an object lacks its noun: give its {vocabulary.noun}, or say "object".'
            )
    return phrases
