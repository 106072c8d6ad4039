"""A visitor's pictures, step by step. Nothing replaces a step, so undoing or branching loses none."""

from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from wellposed.errors import InputError
from wellposed.web.pictures import Picture

MOST_STEPS = 200


@dataclass(eq=False)
class Step:
    verb: str  # "Drawn", "Opened" or "Edited"
    text: str
    pictures: list[Picture]  # several if they were drawn together
    notes: list[str] = field(default_factory=list)  # such as what an edit changed
    chosen: int = 0
    parent: Step | None = None  # where undoing it leads
    id: str = field(default_factory=lambda: uuid4().hex)

    @property
    def picture(self) -> Picture:
        return self.pictures[self.chosen]

    def summary(self) -> dict[str, Any]:
        return {"id": self.id, "verb": self.verb, "text": self.text, "thumbnail": self.picture.file.thumbnail}


class History:
    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.current: Step | None = None
        self._undone: list[Step] = []

    @property
    def step(self) -> Step:
        if self.current is None:
            raise InputError("There is no picture yet. Draw one, or open one of yours.")
        return self.current

    def add(self, step: Step) -> None:
        step.parent = step.parent or self.current
        self.steps[step.id] = step
        if len(self.steps) > MOST_STEPS:
            del self.steps[next(iter(self.steps))]
        self.go_to(step)

    def go_to(self, step: Step) -> None:
        self.current = step
        self._undone.clear()

    def undo(self) -> None:
        if self.current and self.current.parent:
            self._undone.append(self.current)
            self.current = self.current.parent

    def redo(self) -> None:
        if self._undone:
            self.current = self._undone.pop()

    def view(self) -> dict[str, Any]:
        step = self.current
        return {
            "steps": [each.summary() for each in self.steps.values()],
            "canUndo": bool(step and step.parent),
            "canRedo": bool(self._undone),
            "step": step and _in_full(step),
        }


def _in_full(step: Step) -> dict[str, Any]:
    return {
        **step.summary(),
        "notes": step.notes,
        "chosen": step.chosen,
        "variants": [picture.summary() for picture in step.pictures],
        "picture": step.picture.view(),
    }
