"""One form for equal meanings, and the refusal of descriptions that cannot be true."""

from wellposed.errors import ImpossibleDescription
from wellposed.language.contradictions import Clash, first_clash, forward, is_symmetric
from wellposed.language.description import COUNTED, Count, Description, Fact, Thing
from wellposed.language.vocabulary import Vocabulary


def canonical(description: Description, vocabulary: Vocabulary) -> Description:
    """The same description whatever the order of its sentences, and whichever opposite each uses."""
    facts = {forward(fact, vocabulary) for fact in description.facts}
    both_ways = facts | {_mirrored(fact) for fact in facts if is_symmetric(fact.predicate, vocabulary)}

    def kind(thing: Thing) -> tuple[object, ...]:
        return thing.values if vocabulary.open_nouns else vocabulary.indices(thing), thing.excluded

    kinds = [kind(thing) for thing in description.objects]

    def rank(fact: Fact) -> tuple[int, str]:
        return vocabulary.relation_index.get(fact.predicate, -1), fact.predicate

    def signature(index: int) -> tuple[object, ...]:
        own = [fact for fact in both_ways if index in fact.arguments]
        outgoing = [
            (rank(f), f.negated, [kinds[i] for i in f.arguments[1:]]) for f in own if f.subject == index
        ]
        incoming = [(rank(f), f.negated, kinds[f.subject]) for f in own if f.subject != index]
        return kinds[index], sorted(outgoing), sorted(incoming)

    order = sorted(range(len(kinds)), key=signature)
    numbers = {old: new for new, old in enumerate(order)}

    def renumbered(old: set[Fact] | tuple[Fact, ...]) -> tuple[Fact, ...]:
        new = {forward(fact.renumbered(numbers), vocabulary) for fact in old}
        return tuple(sorted(new, key=lambda fact: (fact.subject, rank(fact), fact.arguments, fact.negated)))

    def count_rank(count: Count) -> tuple[object, ...]:
        return kind(count.thing), count.least, COUNTED if count.most is None else count.most, count.facts

    counts = {count._replace(facts=renumbered(count.facts)) for count in description.counts}
    things = tuple(description.objects[index] for index in order)
    return Description(things, renumbered(facts), tuple(sorted(counts, key=count_rank)))


def _mirrored(fact: Fact) -> Fact:
    return fact._replace(arguments=fact.arguments[:-2] + fact.arguments[:-3:-1])


def require_possible(
    description: Description, vocabulary: Vocabulary, most_objects: int | None = None
) -> None:
    """Raise ImpossibleDescription, naming the statements that clash."""
    if clash := first_clash(description, vocabulary, most_objects):
        raise ImpossibleDescription(_message(clash, description, vocabulary))


def is_possible(description: Description, vocabulary: Vocabulary, most_objects: int) -> bool:
    return first_clash(description, vocabulary, most_objects) is None


def _message(clash: Clash, description: Description, vocabulary: Vocabulary) -> str:
    wording = description.sentences or [vocabulary.sentence(description, fact) for fact in description.facts]
    statements = [wording[index] for index in sorted(clash.facts)]
    statements += [vocabulary.count_phrase(description, count) for count in clash.counts]
    quoted = " and ".join(f'"{statement}"' for statement in dict.fromkeys(statements))
    return f"{clash.reason}: {quoted}." if quoted else f"{clash.reason}."
