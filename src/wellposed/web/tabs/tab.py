"""What all tabs have: actions, a queue of tasks, and messages in place of errors."""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from wellposed.errors import InputError, first_line
from wellposed.web.files import Files
from wellposed.web.forms import FieldError, Form
from wellposed.web.messages import for_visitor, overhearing
from wellposed.web.models import Models
from wellposed.web.tasks import MOST_WAITING, Cancelled, Presence, Task

type Action = Callable[[Form], None]
type Receiver = Callable[[Path], None]
type Work = Callable[[Task], None]


@dataclass(frozen=True)
class Setting:
    """What the tabs of one visit share."""

    models: Models
    files: Files
    presence: Presence
    places: threading.Semaphore  # for tasks, among all visitors
    news: threading.Event  # is set whenever a task ends


class Tab:
    """Its tasks run in the order in which they were asked for, each on what the one before it left."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.models = setting.models
        self.files = setting.files
        self.tasks: list[Task] = []
        self.messages: dict[str, dict[str, Any]] = {}  # by their text, so that none is repeated
        self.lock = threading.RLock()  # held while its contents are changed or viewed, and never for long
        # The names by which the page calls them.
        self.actions: dict[str, Action] = {"cancel": self.cancel, "dismiss": lambda form: None}
        self.receivers: dict[str, Receiver] = {}

    def act(self, action: Action, form: Form) -> None:
        if action != self.cancel:
            with self.lock:
                self.messages.clear()
        with self.telling():
            action(form)

    def receive(self, receiver: Receiver, path: Path) -> None:
        """Earlier messages stay, since files come several at once."""
        with self.telling():
            receiver(path)

    def start(self, title: str, request: object, work: Work) -> None:
        """Queue the work, unless it only repeats the last, unfinished `request`, as a double click does."""
        with self.lock:
            if any(task.request == request and not task.is_cancelled for task in self.tasks[-1:]):
                self.tell("note", "That was asked for already, so it runs only once.")
                return
            if not self.setting.places.acquire(blocking=False):
                raise InputError(f"{MOST_WAITING} requests are waiting already. Try again in a moment.")
            task = Task(title, request, self.setting.presence)
            threading.Thread(target=self._run, args=[task, work, [*self.tasks]], daemon=True).start()
            self.tasks.append(task)

    def _run(self, task: Task, work: Work, earlier: list[Task]) -> None:
        for other in earlier:
            other.finished.wait()
        try:
            with self.telling():
                task.is_started = True
                task.proceed()
                work(task)
        finally:
            with self.lock:
                self.tasks.remove(task)
            self.setting.places.release()
            task.finished.set()
            self.setting.news.set()

    def cancel(self, form: Form) -> None:
        """A task that has just finished is left as it is."""
        with self.lock:
            for task in self.tasks:
                task.is_cancelled |= task.id == form.text("task")

    @contextmanager
    def telling(self) -> Iterator[None]:
        """Whatever goes wrong in the block ends it, and becomes a message."""
        try:
            with overhearing(lambda text: self.tell("warning", text)):
                yield
        except Cancelled as stop:
            self.tell("note", str(stop))
        except (InputError, OSError) as error:
            self.tell("error", str(error), error.field if isinstance(error, FieldError) else None)
        except Exception as error:
            traceback.print_exc()
            self.tell("error", f"That failed unexpectedly: {first_line(error) or type(error).__name__}")

    def tell(self, kind: Literal["error", "warning", "note"], text: str, field: str | None = None) -> None:
        text = self.plain(text)
        with self.lock:
            self.messages.setdefault(text, {"id": uuid4().hex, "kind": kind, "text": text, "field": field})

    def plain(self, message: str) -> str:
        return for_visitor(self.files.without_folders(message))

    def view(self) -> dict[str, Any]:
        with self.lock:
            tasks = [task.view() for task in self.tasks if task.is_started or not task.is_cancelled]
            return {"tasks": tasks, "messages": [*self.messages.values()], **self.contents()}

    def contents(self) -> dict[str, Any]:
        raise NotImplementedError
