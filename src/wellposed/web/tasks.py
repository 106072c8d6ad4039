"""Work that goes on in the background, and can be watched and stopped.

Each task has a thread. The library lets threads use the models in turns (`core.model.working`), so a task
that works in short steps holds up no other for long.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

MOST_WAITING = 64  # requests of all visitors together
AWAY_SECONDS = 600  # of silence from a page, after which its tasks stop
RETURN_SECONDS = 30  # the same, for a page that said that it was closing or reloading
MEASURED_SECONDS = 3  # before the time left is told


class Cancelled(Exception):
    """Ends a task between two of its steps."""


class Presence:
    """Whether anyone still watches a visit."""

    def __init__(self) -> None:
        self.hear()

    def hear(self) -> None:
        self.heard = time.monotonic()
        self._has_left = False

    def leave(self) -> None:
        self._has_left = True

    @property
    def is_away(self) -> bool:
        return time.monotonic() - self.heard > (RETURN_SECONDS if self._has_left else AWAY_SECONDS)


@dataclass(eq=False)
class Task:
    title: str
    request: object  # equal for two tasks that ask the same
    presence: Presence
    id: str = field(default_factory=lambda: uuid4().hex)
    is_started: bool = False
    is_cancelled: bool = False
    progress: Progress | None = None
    finished: threading.Event = field(default_factory=threading.Event)

    def proceed(self) -> None:
        """Call it between steps, and before anything of the visitor's is changed."""
        if self.is_cancelled:
            raise Cancelled(f"{self.title}: cancelled.")
        if self.presence.is_away:
            raise Cancelled(f"{self.title}: stopped, as the page was closed or out of reach.")

    def report(self, done: int, total: int) -> None:
        self.proceed()
        self.progress = self.progress or Progress(total)
        self.progress.reach(done)

    def turn_to(self, title: str) -> None:
        """Begin a part with steps of its own."""
        self.title = title
        self.progress = None

    def view(self) -> dict[str, Any]:
        state = "stopping" if self.is_cancelled else "running" if self.is_started else "waiting"
        progress = self.progress and self.progress.view()
        return {"id": self.id, "title": self.title, "state": state, "progress": progress}


class Progress:
    """The time left comes from this task's own recent pace, which changes as others come and go."""

    RECENT = 30  # steps

    def __init__(self, total: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.total = total
        self._clock = clock
        self._marks: list[tuple[int, float]] = []  # steps done, and when

    def reach(self, done: int) -> None:
        if not self._marks or done > self._marks[-1][0]:
            self._marks.append((done, self._clock()))

    def view(self) -> dict[str, Any]:
        done = self._marks[-1][0] if self._marks else 0
        return {"done": done, "total": self.total, "seconds": self._seconds_left()}

    def _seconds_left(self) -> float | None:
        marks = self._marks[1:]  # the first step also loads and warms up
        if len(marks) < 2 or marks[-1][1] - marks[0][1] < MEASURED_SECONDS or marks[-1][0] == self.total:
            return None
        first, began = marks[-self.RECENT :][0]
        last, _ = marks[-1]
        return (self._clock() - began) / (last - first) * (self.total - last)
