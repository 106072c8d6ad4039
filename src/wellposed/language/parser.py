"""Reads a description, or an instruction to edit. The package's docstring lists the steps."""

from collections.abc import Callable

from wellposed.errors import InputError
from wellposed.language import lexer, refusals
from wellposed.language.commands import CommandGrammar
from wellposed.language.description import Description, Thing
from wellposed.language.edits import Edit
from wellposed.language.instructions import EditReading
from wellposed.language.lexicon import lexicon_of
from wellposed.language.phrases import parts_of
from wellposed.language.reading import Reading
from wellposed.language.syntax import Unreadable
from wellposed.language.vocabulary import Vocabulary

MOST_CHARACTERS = 10_000


def require_short(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"The description has {len(text):,} characters; the limit is {MOST_CHARACTERS:,}.")


def parse(text: str, vocabulary: Vocabulary) -> Description:
    """Raises InputError for text that cannot be understood. Contradictions are left to `consistency`."""
    reading = Reading(lexicon_of(vocabulary))

    def read(grammar: CommandGrammar) -> None:
        for clause in grammar.framed(is_first=not reading.things):
            reading.add(clause)

    return _read(text, reading, read, reading.description)


def parse_edit(text: str, vocabulary: Vocabulary) -> Edit:
    """A plain description gives an edit with no changes, which means "make this true"."""
    reading = EditReading(lexicon_of(vocabulary))

    def read(grammar: CommandGrammar) -> None:
        for statement in grammar.statements():
            reading.add(statement)

    return _read(text, reading, read, reading.edit)


def _read[T](
    text: str, reading: Reading, read: Callable[[CommandGrammar], None], result: Callable[[], T]
) -> T:
    require_short(text)
    vocabulary = reading.vocabulary
    try:
        for tokens in lexer.sentences(text, reading.lexicon):
            reading.sentence = " ".join(text[tokens[0].start : tokens[-1].end].split())
            if not vocabulary.open_nouns:
                refusals.require_known(tokens, reading.sentence, reading.lexicon)
            read(CommandGrammar(parts_of(tokens, vocabulary), vocabulary))
        if not reading.things:
            first = tuple((name, next(iter(values), "dog")) for name, values in vocabulary.attributes.items())
            raise InputError(
                f'The description names no object. Try "{vocabulary.noun_phrase(Thing(first))}".'
            )
        return result()
    except Unreadable as error:
        raise refusals.explained(error, text, reading.sentence, reading.lexicon) from None
