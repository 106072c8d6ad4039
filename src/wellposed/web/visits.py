"""What the tabs share: each visitor's own files, turns at a model, and messages in place of errors."""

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


@dataclass
class Visit:
    folder: Path
    cancelled: threading.Event = field(default_factory=threading.Event)
    rule: Rule | None = None


class Visits:
    def __init__(self, root: Path) -> None:
        self.root, self.open = root, dict[str, Visit]()
        self.locks = {"relations": threading.Lock(), "diffusion": threading.Lock()}

    def of(self, request: gr.Request) -> Visit:
        if request.session_hash not in self.open:  # the visitor chooses the hash, so it names no folder
            self.open.setdefault(request.session_hash, Visit(Path(tempfile.mkdtemp(dir=self.root))))
        return self.open[request.session_hash]

    def end(self, request: gr.Request) -> None:
        if visit := self.open.pop(request.session_hash, None):
            visit.cancelled.set()
            shutil.rmtree(visit.folder, ignore_errors=True)

    @contextmanager
    def turn(self, model: str) -> Iterator[list[str]]:
        """A model works for one visitor at a time. Bad input ends up in the list, as HTML with no paths."""
        problems: list[str] = []
        try:
            with self.locks[model]:
                yield problems
        except (InputError, OSError) as error:
            folders = re.escape(str(self.root)) + r"([/\\]\w+)*[/\\]"
            problems.append(views.problem(re.sub(folders, "", str(error))))


def queued(model: str) -> dict[str, Any]:
    """For an event that needs the model. Those that wait are told their place."""
    return {"concurrency_id": model, "concurrency_limit": 1}
