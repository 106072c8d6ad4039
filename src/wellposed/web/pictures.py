"""A picture with all that is known of it, so that a verdict is only ever shown beside its own picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from wellposed.core import showing
from wellposed.core.results import Check
from wellposed.core.scene import Scene
from wellposed.language.vocabulary import Vocabulary
from wellposed.web.files import Stored


@dataclass(eq=False)
class Picture:
    file: Stored
    role: str  # of the model that suits it
    seed: int | None = None
    is_right: bool | None = None  # by the check that came with it, if any did
    check: dict[str, Any] | None = None  # the latest
    objects: list[dict[str, Any]] | None = None  # None until they are looked for
    marks: Sequence[showing.Mark] = ()  # of the latest check that was asked for, or of the objects
    attention: list[dict[str, str]] = field(default_factory=list)
    suggest: Callable[[], dict[str, list[str]]] = dict  # asked only of a picture that is shown

    def judge(self, check: Check, reading: str, remark: str = "", is_asked: bool = False) -> None:
        """`is_asked` if the visitor asked for it, and it did not just come with the picture."""
        verdicts = [
            {"statement": verdict.statement, "holds": verdict.holds, "reason": verdict.reason}
            for verdict in check.verdicts
        ]
        holds = check.holds if verdicts else None
        if not is_asked:
            self.is_right = holds
        self.check = {
            "id": uuid4().hex,
            "holds": holds,
            "verdicts": verdicts,
            "reading": reading,
            "remark": remark,
            "asked": is_asked,
        }

    def mark_meant(self, check: Check, vocabulary: Vocabulary) -> None:
        self.marks = showing.marks_of_check(check, self.file.size, vocabulary)
        self.objects = None  # their numbers would belong to no box

    def list_objects(self, scene: Scene, vocabulary: Vocabulary) -> None:
        self.marks = showing.marks(scene, self.file.size, vocabulary, first=1)
        lines = scene.in_words(vocabulary, first=1)
        self.objects = [{"name": name, "relations": relations} for name, relations in lines]

    def summary(self) -> dict[str, Any]:
        return {"thumbnail": self.file.thumbnail, "seed": self.seed, "holds": self.is_right}

    def view(self) -> dict[str, Any]:
        return {
            **self.file.view(),
            "model": self.role,
            "seed": self.seed,
            "check": self.check,
            "objects": self.objects,
            "marks": [mark._asdict() for mark in self.marks],
            "attention": self.attention,
            "suggestions": self.suggest(),
        }
