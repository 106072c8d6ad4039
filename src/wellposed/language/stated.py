"""Relations that are stated apart from a prompt, as by `--steer`. Their nouns are found in the prompt."""

from wellposed.errors import InputError
from wellposed.language import english, prose
from wellposed.language.consistency import require_possible
from wellposed.language.description import Description, Thing, is_comparison
from wellposed.language.inflection import head, is_plural, singular
from wellposed.language.parser import parse, require_short
from wellposed.language.vocabulary import Vocabulary
from wellposed.language.wording import Noun, Span, Wording, open_vocabulary
from wellposed.language.words import Word, split, words

MOST_ADJECTIVES = 4  # that are searched before a noun, for the words that tell it from its namesakes


def parse_stated(prompt: str, stated: str) -> Wording:
    """Every word of `stated` must be understood. The prompt's own relations are left to the model."""
    require_short(prompt)
    if not stated.strip():
        return Wording(prompt)
    vocabulary = open_vocabulary()
    description = parse(stated, vocabulary)
    require_possible(description, vocabulary)
    _require_steerable(description, vocabulary)
    related = sorted({index for fact in description.facts for index in fact.arguments})
    numbers = {old: new for new, old in enumerate(related)}
    things = [description.objects[index] for index in related]
    said = split(prose.plain(prompt))
    nouns = []
    for thing in things:
        spans = _mentions(thing, things, said, vocabulary)
        is_group = any(is_plural(prompt[start:end].lower()) for start, end in spans)
        nouns.append(Noun(vocabulary.noun_phrase(thing), spans, thing, None if is_group else 1))
    return Wording(prompt, tuple(nouns), tuple(fact.renumbered(numbers) for fact in description.facts))


def _require_steerable(description: Description, vocabulary: Vocabulary) -> None:
    for count in description.counts:
        if count.least == 0:
            phrase = vocabulary.count_phrase(description, count)
            raise InputError(f'Steering places things, and cannot keep any out, as "{phrase}" asks.')
    for fact in description.facts:
        if is_comparison(fact.predicate):
            phrase = vocabulary.relation_phrase(fact.predicate)
            raise InputError(f'Steering places things, and cannot make one "{phrase}" another.')
    if not description.facts:
        raise InputError('There is no relation to steer. State one, as in "a cat left of a dog".')


def _mentions(
    thing: Thing, things: list[Thing], said: list[Word], vocabulary: Vocabulary
) -> tuple[Span, ...]:
    """Where the prompt names the thing: with all its adjectives, or else alone if it has no namesake."""
    last = _last_word(thing)
    adjectives = {*words(vocabulary.name(thing).partition(" of ")[0])[:-1]}
    bare = []
    described = []
    for index, word in enumerate(said):
        if singular(word.key) != last:
            continue
        bare.append((word.start, word.end))
        before = [other for other in _phrase_before(said, index) if other.key in adjectives]
        if {other.key for other in before} == adjectives:
            described.append((min(other.start for other in [word, *before]), word.end))
    has_namesake = any(other != thing and _last_word(other) == last for other in things)
    found = described or ([] if has_namesake else bare)
    if not found:
        raise InputError(
            f'"{vocabulary.name(thing)}" cannot be steered, since the prompt does not name it. '
            "Use the same words in both."
        )
    return tuple(found)


def _last_word(thing: Thing) -> str:
    return singular("".join(words(head(thing.get("noun") or "object"))[-1:]))


def _phrase_before(said: list[Word], index: int) -> list[Word]:
    """The words before a noun, back to its article, its number or a comma."""
    phrase = []
    for word in reversed(said[max(0, index - MOST_ADJECTIVES) : index]):
        if word.key in ("a", "an", "the", ",", ".", *english.NUMBERS):
            break
        phrase.append(word)
    return phrase
