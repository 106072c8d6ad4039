"""What follows from a vocabulary's declared opposites: contradictions, and one form for equal meanings.

A relation with an opposite is taken to be a strict order, and the opposite its converse.
"""

from collections import deque

from wellposed.errors import ImpossibleDescription
from wellposed.language.description import Description, Triplet
from wellposed.language.vocabulary import Vocabulary

Edge = tuple[int, int, bool, int]  # from, to, whether it is a step in the order, and the triplet's index


def _forward(triplet: Triplet, vocabulary: Vocabulary) -> Triplet:
    converse = vocabulary.opposite.get(triplet.relation, triplet.relation)
    if converse < triplet.relation:
        return Triplet(triplet.object, converse, triplet.subject, triplet.negated)
    return triplet


def canonical(description: Description, vocabulary: Vocabulary) -> Description:
    """The same description whatever the order of its sentences, and whichever opposite each uses."""
    triplets = {_forward(triplet, vocabulary) for triplet in description.triplets}
    objects = description.objects

    def signature(index: int) -> tuple[object, ...]:
        outgoing = sorted((t.relation, t.negated, objects[t.object]) for t in triplets if t.subject == index)
        incoming = sorted((t.relation, t.negated, objects[t.subject]) for t in triplets if t.object == index)
        return objects[index], outgoing, incoming

    order = sorted(range(len(objects)), key=signature)
    renamed = (t._replace(subject=order.index(t.subject), object=order.index(t.object)) for t in triplets)
    return Description(tuple(objects[index] for index in order), tuple(sorted(renamed)))


def require_possible(
    description: Description, vocabulary: Vocabulary, most_objects: int | None = None
) -> None:
    """Raise ImpossibleDescription, naming the sentences that clash."""

    def refuse(reason: str, indices: list[int]) -> ImpossibleDescription:
        wording = description.sentences or [vocabulary.sentence(description, t) for t in description.triplets]
        quoted = dict.fromkeys(f'"{wording[index]}"' for index in sorted(indices))
        return ImpossibleDescription(f"{reason}: {' and '.join(quoted)}." if quoted else f"{reason}.")

    triplets = [_forward(triplet, vocabulary) for triplet in description.triplets]
    if most_objects is not None and len(description.objects) > most_objects:
        beyond = [i for i, t in enumerate(triplets) if max(t.subject, t.object) >= most_objects]
        raise refuse(
            f"Too many objects ({len(description.objects)}; this model places {most_objects})", beyond
        )

    stacking = vocabulary.stacking_indices
    stated = [(index, t) for index, t in enumerate(triplets) if not t.negated]
    ties = [(t.subject, t.object, False, index) for index, t in stated if t.relation in stacking]
    ties += [(end, start, False, index) for start, end, _, index in ties]
    for index, (subject, relation, other, negated) in enumerate(triplets):
        if subject == other:
            raise refuse('An object cannot be related to itself (say "another" for a second one)', [index])
        if negated and (affirmed := Triplet(subject, relation, other)) in triplets:
            raise refuse("These contradict each other", [index, triplets.index(affirmed)])
        if relation not in vocabulary.opposite:
            continue
        edges = [(t.subject, t.object, True, i) for i, t in stated if t.relation == relation]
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
