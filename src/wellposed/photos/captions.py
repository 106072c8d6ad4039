"""Mines captions for what they say of boxed things: relations and colours.

Captions are too free for the grammar, so this takes only the plainest wordings and passes over the rest.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor

from wellposed.core.boxes import area
from wellposed.language.vocabulary import Vocabulary, words
from wellposed.photos.coco import Photo
from wellposed.photos.colors import COLORS
from wellposed.photos.nouns import BROADER, KINDS, SYNONYMS

WORDINGS = {
    "left": "left of, at the left side of",
    "right": "right of, at the right side of",
    "above": "over",
    "below": "",
    "on": "on top of, atop, upon",
    "under": "underneath, beneath",
    "in": "inside, inside of, within",
    "front": "",
    "behind": "at the back of, in back of",
    "near": "next to, beside, close to, by, alongside",
    "far": "far away from, away from",
}
IRREGULAR = {"men": "man", "women": "woman", "children": "child", "knives": "knife", "mice": "mouse"}
# Such words between a relation and a noun mean that the relation is to something else.
LINKS = set("of with and at to on in by for from while as is are near next behind under , holding".split())
ARTICLES = {"a", "an", "the", "his", "her", "its", "their"}
DOMINANT = 3  # a caption means the largest of a kind if it has so many times the area of the next


class Mention(NamedTuple):
    noun: str
    start: int
    end: int
    is_plural: bool


class Stated(NamedTuple):
    relation: str
    subject: Tensor
    other: Tensor


class Miner:
    def __init__(self, nouns: Sequence[str], vocabulary: Vocabulary) -> None:
        names = {word: name for word, (name, _) in KINDS.items()} | SYNONYMS
        names |= {word: classes[0] for word, classes in BROADER.items() if len(classes) == 1}
        names = {word: name for word, name in names.items() if name in nouns} | {n: n for n in nouns}
        plurals = {word + ending: name for word, name in names.items() for ending in ("s", "es")}
        plurals |= {plural: names[word] for plural, word in IRREGULAR.items() if word in names}
        self.names = {tuple(words(word)): (name, True) for word, name in plurals.items()}
        self.names |= {tuple(words(word)): (name, word == "people") for word, name in names.items()}
        self.phrases = {
            tuple(words(phrase)): name
            for name in vocabulary.relations_of(2)
            for phrase in (name, *vocabulary.relations[name], *re.findall(r"\w[^,]*", WORDINGS.get(name, "")))
            if phrase not in ("left", "right", "front", "far")  # alone, these are seldom relations
        }

    def mentions(self, tokens: list[str]) -> list[Mention]:
        found: list[Mention] = []
        start = 0
        while start < len(tokens):
            ends = [end for end in range(start + 1, start + 4) if tuple(tokens[start:end]) in self.names]
            if ends:
                end = min(ends[-1], len(tokens))
                noun, is_plural = self.names[tuple(tokens[start:end])]
                if found and found[-1].end == start:  # in "orange cat" and "baby zebra", the last is meant
                    found.pop()
                found.append(Mention(noun, start, end, is_plural))
            start = ends[-1] if ends else start + 1
        return found

    def relations(self, photo: Photo, sentence: str) -> Iterator[Stated]:
        tokens = words(sentence)
        mentions = self.mentions(tokens)
        for first, second in pairwise(mentions):
            relation = self._relation(tokens[first.end : second.start])
            subject = meant(photo, first)
            other = meant(photo, second)
            if relation and first.noun != second.noun and subject is not None and other is not None:
                yield Stated(relation, subject, other)

    def _relation(self, tokens: list[str]) -> str | None:
        """The one that the words between two nouns state, as in "is sitting on top of a red"."""
        spans = [
            (start, end) for start in range(min(4, len(tokens))) for end in range(len(tokens), start, -1)
        ]
        for start, end in spans:
            if relation := self.phrases.get(tuple(tokens[start:end])):
                before = set(tokens[:start]) - {"is", "are"}
                after = tokens[end:]
                is_plain = len(after) <= 3 and not LINKS & {*before, *after} and not ARTICLES & before
                return relation if is_plain and not before & {"not", "facing"} else None
        return None

    def colors(self, photo: Photo) -> list[tuple[str, Tensor, str]]:
        """Each noun's box and colour, where the captions give it one colour only."""
        said: dict[str, set[str]] = {}
        boxes = {}
        for caption in photo.captions:
            tokens = ["gray" if token == "grey" else token for token in words(caption)]
            for mention in self.mentions(tokens):
                before = tokens[max(0, mention.start - 4) : mention.start]
                while ARTICLES & set(before) or (LINKS - {"and", ","}) & set(before):
                    before.pop(0)
                box = meant(photo, mention)
                if box is not None and mention.noun != "person" and set(before[-2:]) & set(COLORS):
                    said.setdefault(mention.noun, set()).update(set(before) & set(COLORS))
                    boxes[mention.noun] = box
        return [(noun, boxes[noun], colors.pop()) for noun, colors in said.items() if len(colors) == 1]


def meant(photo: Photo, mention: Mention) -> Tensor | None:
    """The box that a mention must mean, if there is one."""
    if mention.is_plural or mention.noun not in photo.boxes or mention.noun in photo.unsure:
        return None
    boxes = photo.boxes[mention.noun]
    areas, order = area(boxes).sort(descending=True)
    return boxes[order[0]] if len(boxes) == 1 or areas[0] >= DOMINANT * areas[1] else None
