"""What the tabs share: each visitor's own files, turns at a model, and messages in place of errors."""

import logging
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr

from wellposed.diffusion.rules.rule import Rule
from wellposed.errors import InputError
from wellposed.web import views

# The page's two models, each with a queue of its own.
RELATIONS = "relations"
DIFFUSION = "diffusion"
log = logging.getLogger("wellposed")


@dataclass
class Visit:
    folder: Path
    cancelled: threading.Event = field(default_factory=threading.Event)
    rule: Rule | None = None
    is_rule_new: bool = False  # whether the visitor's last try at learning gave it


class Messages(logging.Handler):
    """What the command would print beside its result: this thread's warnings, and a refusal."""

    def __init__(self, root: Path) -> None:
        super().__init__(logging.WARNING)
        self.thread = threading.get_ident()
        self.folders = re.compile(re.escape(str(root)) + r"([/\\]\w+)*[/\\]")
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.add(record.getMessage())

    def add(self, text: str) -> None:
        self.texts.append(self.folders.sub("", text))  # a visitor knows a file by its name alone

    @property
    def html(self) -> str:
        return "".join(map(views.problem, dict.fromkeys(self.texts)))


class Visits:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.open: dict[str, Visit] = {}
        self.locks = {RELATIONS: threading.Lock(), DIFFUSION: threading.Lock()}

    def of(self, request: gr.Request) -> Visit:
        if request.session_hash not in self.open:  # the visitor chooses the hash, so it names no folder
            self.open.setdefault(request.session_hash, Visit(Path(tempfile.mkdtemp(dir=self.root))))
        return self.open[request.session_hash]

    def end(self, request: gr.Request) -> None:
        visit = self.open.pop(request.session_hash, None)
        if visit is not None:
            visit.cancelled.set()
            shutil.rmtree(visit.folder, ignore_errors=True)

    @contextmanager
    def turn(self, model: str) -> Iterator[Messages]:
        """A model works for one visitor at a time. Bad input ends the block early, and becomes a message."""
        messages = Messages(self.root)
        log.addHandler(messages)
        try:
            with self.locks[model]:
                yield messages
        except (InputError, OSError) as error:
            messages.add(str(error))
        finally:
            log.removeHandler(messages)


def queued(model: str) -> dict[str, Any]:
    """For an event that needs the model. Those that wait are told their place."""
    return {"concurrency_id": model, "concurrency_limit": 1}
