"""Count how many prompts are read as their writer meant, for steering.

python benchmarks/fresh_prompts.py [TABLE]. Each row has a prompt and then its relations, such as
"cat under table; ?table near window", or "nothing". A relation after "?" may be steered or left alone, and
"a/b" takes either noun. Under and below count as one relation, and so do on and above.
"""

import sys
from pathlib import Path

from wellposed import InputError
from wellposed.language.description import Fact
from wellposed.language.free_text import parse_free
from wellposed.language.wording import Wording
from wellposed.language.words import words

ALIKE = {"under": "below", "on": "above"}
CONVERSES = {"left": "right", "above": "below", "front": "behind", "near": "near", "far": "far"}
CONVERSES |= {second: first for first, second in CONVERSES.items()}


def means(label: str, fact: Fact, wording: Wording) -> bool:
    subject, relation, *others = label.removeprefix("?").lower().replace(" not ", " ").split()
    relation = ALIKE.get(relation, relation)
    predicate = ALIKE.get(fact.predicate, fact.predicate)
    names = [words(wording.nouns[index].name) for index in dict.fromkeys(fact.arguments)]
    wanted = [subject, *others]

    def fits(order: list[str]) -> bool:
        return len(order) == len(names) and all({*a.split("/")} & {*b} for a, b in zip(order, names))

    is_same = predicate == relation and fits(wanted)
    is_converse = predicate == CONVERSES.get(relation) and fits(wanted[::-1])
    return fact.negated == (" not " in label) and (is_same or is_converse)


def outcome(prompt: str, meaning: str) -> tuple[str, str]:
    labels = [] if meaning == "nothing" else meaning.split("; ")
    try:
        wording = parse_free(prompt)
    except InputError as error:
        return "refused", str(error)
    if not all(any(means(label, fact, wording) for label in labels) for fact in wording.facts):
        return "steered wrongly", wording.reading()
    needed = [label for label in labels if not label.startswith("?")]
    is_whole = all(any(means(label, fact, wording) for fact in wording.facts) for label in needed)
    return "as meant" if is_whole else "left to the model", wording.reading()


def main(table: Path) -> None:
    rows = [line.split("\t") for line in table.read_text().splitlines()]
    outcomes = [outcome(*row) for row in rows]
    for (prompt, _), (kind, reading) in zip(rows, outcomes):
        if kind != "as meant":
            print(f"{kind}: {prompt} -> {reading}")
    for kind in ("as meant", "left to the model", "steered wrongly", "refused"):
        count = sum(found == kind for found, _ in outcomes)
        print(f"{kind}: {count} of {len(rows)} ({count / len(rows):.1%})")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_suffix(".tsv"))
