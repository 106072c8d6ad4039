"""What follows from a vocabulary's declared opposites: contradictions, and one form for equal meanings.

A relation with an opposite is taken to be a strict order, and the opposite its converse.
"""

from collections import deque

from wellposed.errors import ImpossibleDescription
from wellposed.language.description import Description, Fact
from wellposed.language.vocabulary import Vocabulary

Edge = tuple[int, int, bool, int]  # from, to, whether it is a step in the order, and the triplet's index


def _forward(fact: Fact, vocabulary: Vocabulary) -> Fact:
    converse = vocabulary.opposite.get(fact.predicate)
    if converse and vocabulary.relation_index[converse] < vocabulary.relation_index[fact.predicate]:
        return Fact(converse, fact.arguments[::-1], fact.negated)
    return fact


def canonical(description: Description, vocabulary: Vocabulary) -> Description:
    """The same description whatever the order of its sentences, and whichever opposite each uses."""
    facts = {_forward(fact, vocabulary) for fact in description.facts}
    kinds = [vocabulary.indices(thing) for thing in description.objects]

    def rank(fact: Fact) -> tuple[int, str]:
        return vocabulary.relation_index.get(fact.predicate, -1), fact.predicate

    def signature(index: int) -> tuple[object, ...]:
        outgoing = [
            (rank(f), f.negated, [kinds[i] for i in f.arguments[1:]]) for f in facts if f.subject == index
        ]
        incoming = [(rank(f), f.negated, kinds[f.subject]) for f in facts if index in f.arguments[1:]]
        return kinds[index], sorted(outgoing), sorted(incoming)

    order = sorted(range(len(kinds)), key=signature)
    numbers = {old: new for new, old in enumerate(order)}
    renumbered = sorted((f.renumbered(numbers) for f in facts), key=lambda f: (f.subject, rank(f), *f[1:]))
    counts = (c._replace(facts=tuple(f.renumbered(numbers) for f in c.facts)) for c in description.counts)
    return Description(tuple(description.objects[index] for index in order), tuple(renumbered), tuple(counts))


def require_possible(
    description: Description, vocabulary: Vocabulary, most_objects: int | None = None
) -> None:
    """Raise ImpossibleDescription, naming the sentences that clash."""

    def refuse(reason: str, indices: list[int]) -> ImpossibleDescription:
        wording = description.sentences or [vocabulary.sentence(description, t) for t in description.facts]
        quoted = dict.fromkeys(f'"{wording[index]}"' for index in sorted(indices))
        return ImpossibleDescription(f"{reason}: {' and '.join(quoted)}." if quoted else f"{reason}.")

    triplets = [_forward(triplet, vocabulary) for triplet in description.facts]
    if most_objects is not None and len(description.objects) > most_objects:
        beyond = [i for i, t in enumerate(triplets) if max(t.arguments) >= most_objects]
        raise refuse(
            f"Too many objects ({len(description.objects)}; this model places {most_objects})", beyond
        )

    stacking = vocabulary.stacking
    stated = [(index, t) for index, t in enumerate(triplets) if not t.negated]
    ties = [(t.subject, t.arguments[-1], False, index) for index, t in stated if t.predicate in stacking]
    ties += [(end, start, False, index) for start, end, _, index in ties]
    for index, (relation, arguments, negated) in enumerate(triplets):
        subject, other = arguments[0], arguments[-1]
        if len(set(arguments)) < len(arguments):
            raise refuse('An object cannot be related to itself (say "another" for a second one)', [index])
        if negated and (affirmed := Fact(relation, arguments)) in triplets:
            raise refuse("These contradict each other", [index, triplets.index(affirmed)])
        if relation not in vocabulary.opposite:
            continue
        edges = [(t.subject, t.arguments[-1], True, i) for i, t in stated if t.predicate == relation]
        edges += [] if relation in stacking else ties
        if negated:
            clash = _paths(edges, subject).get((other, True))
        else:
            back = _paths(edges, other)
            clash = back.get((subject, True)) or back.get((subject, False))
        if clash:
            raise refuse("These cannot all hold", [index, *clash])
    for start in range(len(description.objects)):
        stack = _paths(ties, start)
        if vocabulary.tallest_stack is not None and len(stack) > vocabulary.tallest_stack:
            reason = f"These need a stack of {len(stack)}, and the tallest is {vocabulary.tallest_stack}"
            reason = "This model stacks nothing" if vocabulary.tallest_stack == 1 else reason
            raise refuse(reason, [index for path in stack.values() for index in path])


def is_possible(description: Description, vocabulary: Vocabulary, most_objects: int) -> bool:
    try:
        require_possible(description, vocabulary, most_objects)
    except ImpossibleDescription:
        return False
    return True


def _paths(edges: list[Edge], start: int) -> dict[tuple[int, bool], list[int]]:
    """The triplets on a shortest path to each (object, whether the path has a step in the order)."""
    paths: dict[tuple[int, bool], list[int]] = {(start, False): []}
    queue = deque(paths)
    while queue:
        node, stepped = state = queue.popleft()
        for source, target, step, index in edges:
            if source == node and (reached := (target, stepped or step)) not in paths:
                paths[reached] = [*paths[state], index]
                queue.append(reached)
    return paths
