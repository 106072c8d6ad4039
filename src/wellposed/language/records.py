"""A description or an edit as JSON, for `wellposed parse --json`."""

from typing import Any

from wellposed.language.description import COUNTED, Count, Description, Fact, Thing
from wellposed.language.edits import Add, Alter, Change, Edit, Move, Remove, Swap
from wellposed.language.vocabulary import Vocabulary


def to_json(meaning: Description | Edit, vocabulary: Vocabulary) -> dict[str, Any]:
    """Numbers point into "objects". In a count's relations, "counted" stands for each object counted."""
    description = meaning.wanted if isinstance(meaning, Edit) else meaning
    record = {
        "objects": [_thing(thing, vocabulary) for thing in description.objects],
        "relations": [_fact(fact) for fact in description.facts],
        "counts": [_count(count, vocabulary) for count in description.counts],
    }
    if isinstance(meaning, Edit):
        for index, item in enumerate(record["objects"]):
            item["present"] = index in meaning.present
            item["every"] = index in meaning.every
        record["changes"] = [_change(change) for change in meaning.changes]
        record["identifying"] = [_fact(fact) for fact in meaning.identifying]
    return {**record, "reading": vocabulary.reading(meaning)}


def _thing(thing: Thing, vocabulary: Vocabulary) -> dict[str, Any]:
    record: dict[str, Any] = {**dict(thing.values), "name": vocabulary.name(thing)}
    for attribute, value in thing.excluded:
        record.setdefault("not", {}).setdefault(attribute, []).append(value)
    return record


def _fact(fact: Fact) -> dict[str, Any]:
    subject, *others = ("counted" if index == COUNTED else index for index in fact.arguments)
    record = {
        "subject": subject,
        "relation": fact.predicate,
        "object": others[0] if others else None,
        "negated": fact.negated,
    }
    return {**record, "objects": others} if len(others) > 1 else record


def _count(count: Count, vocabulary: Vocabulary) -> dict[str, Any]:
    relations = [_fact(fact) for fact in count.facts]
    return {
        **_thing(count.thing, vocabulary),
        "least": count.least,
        "most": count.most,
        "relations": relations,
    }


def _change(change: Change) -> dict[str, Any]:
    match change:
        case Move(index, direction):
            return {"change": "move", "object": index, "direction": direction}
        case Add(index):
            return {"change": "add", "object": index}
        case Remove(index):
            return {"change": "remove", "object": index}
        case Alter(index, values, growth):
            return {"change": "alter", "object": index, "to": dict(values), "growth": growth}
        case Swap(first, second):
            return {"change": "swap", "object": first, "with": second}
