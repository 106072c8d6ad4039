"""What a relation model returns."""

from dataclasses import dataclass
from typing import Any

from PIL import Image

from wellposed.files import PathLike
from wellposed.images import write_gif, write_png
from wellposed.language.vocabulary import Vocabulary


@dataclass(frozen=True)
class Verdict:
    """One relation of a description, or one object that it names in no relation."""

    statement: str
    holds: bool
    energy: float  # for an objects model, minus the log-probability that it is true: near 0 when it holds
    missing: tuple[str, ...] = ()  # its objects that the picture lacks


@dataclass(frozen=True)
class Check:
    verdicts: tuple[Verdict, ...]
    energy: float  # the sum over relations and objects, each counted once

    @property
    def holds(self) -> bool:
        return all(verdict.holds for verdict in self.verdicts)

    def __bool__(self) -> bool:
        return self.holds


@dataclass(frozen=True)
class Ranked:
    index: int  # among the candidates as given
    description: str
    energy: float
    holds: bool


@dataclass(frozen=True)
class Result:
    """A generated or edited picture, with the model's own check of it."""

    image: Image.Image
    description: str
    seed: int
    check: Check
    tries: int
    frames: tuple[Image.Image, ...] = ()  # the sampling, if it was asked for
    scene: Scene | None = None  # what was painted, if it was asked for

    @property
    def ok(self) -> bool:
        return self.check.holds

    @property
    def notes(self) -> dict[str, str]:
        return {"description": self.description, "seed": str(self.seed)}

    def save(self, path: PathLike) -> None:
        """Write a PNG that holds the description and the seed as text."""
        write_png(path, self.image, self.notes)

    def save_gif(self, path: PathLike) -> None:
        write_gif(path, [*self.frames, self.image])


@dataclass(frozen=True)
class SeenObject:
    attributes: dict[str, str]
    x: float  # the centre, in the picture's own pixels
    y: float
    box: tuple[float, float, float, float]  # left, top, right and bottom, with any hidden parts


@dataclass(frozen=True)
class SeenRelation:
    subject: int
    relation: str
    object: int


@dataclass(frozen=True)
class Scene:
    objects: tuple[SeenObject, ...]  # from left to right
    relations: tuple[SeenRelation, ...]

    def in_words(self, vocabulary: Vocabulary, first: int = 0) -> list[tuple[str, list[str]]]:
        """Each object's name, and phrases such as "behind 1, 3". Objects are numbered from `first`."""
        others: dict[tuple[int, str], list[str]] = {}
        for fact in self.relations:
            others.setdefault((fact.subject, fact.relation), []).append(str(fact.object + first))
        return [
            (
                vocabulary.noun_phrase(
                    tuple([*vocabulary.attributes[a]].index(v) for a, v in item.attributes.items())
                ),
                [
                    f"{vocabulary.relation_phrase(number)} {', '.join(others[index, relation])}"
                    for number, relation in enumerate(vocabulary.relations)
                    if (index, relation) in others
                ],
            )
            for index, item in enumerate(self.objects)
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "objects": [{**item.attributes, "x": item.x, "y": item.y} for item in self.objects],
            "relations": [dict(vars(relation)) for relation in self.relations],
        }
