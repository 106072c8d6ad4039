"""Each browser tab's own results. They lie on the server, so a reload or a lost connection costs nothing."""

import secrets
import shutil
import tempfile
import threading
import time
from itertools import count
from pathlib import Path
from typing import Any

from wellposed.web.files import Files
from wellposed.web.models import Models
from wellposed.web.tabs.album import AlbumTab
from wellposed.web.tabs.picture import PictureTab
from wellposed.web.tabs.rules import RulesTab
from wellposed.web.tabs.tab import Setting, Tab
from wellposed.web.tasks import MOST_WAITING, Presence

KEPT_SECONDS = 24 * 3600  # after a visit was last heard of
SWEEP_SECONDS = 600
PROGRESS_SECONDS = 0.4
STOPPING_SECONDS = 10  # that a cancelled task gets to end its step, before its files go


class Visit:
    def __init__(self, root: Path, models: Models, places: threading.Semaphore) -> None:
        self.id = secrets.token_urlsafe()  # whoever knows it is the visitor
        self.files = Files(Path(tempfile.mkdtemp(dir=root)), f"api/visits/{self.id}/files")
        self.presence = Presence()
        self._news = threading.Event()
        setting = Setting(models, self.files, self.presence, places, self._news)
        rules = RulesTab(setting)
        picture = PictureTab(setting, rules)
        self.tabs: dict[str, Tab] = {"picture": picture, "album": AlbumTab(setting, picture), "rules": rules}
        self._versions = count()  # answers may overtake each other on their way
        self._viewing = threading.Lock()

    def view(self) -> dict[str, Any]:
        with self._viewing:
            tabs = {name: tab.view() for name, tab in self.tabs.items()}
            return {"id": self.id, "version": next(self._versions), "tabs": tabs}

    def next_view(self) -> dict[str, Any]:
        """`view`, as soon as a task ends, or else in time to show its progress."""
        self._news.wait(PROGRESS_SECONDS)
        self._news.clear()
        return self.view()

    def close(self) -> None:
        tasks = [task for tab in self.tabs.values() for task in tab.tasks]
        for task in tasks:
            task.is_cancelled = True
        deadline = time.monotonic() + STOPPING_SECONDS
        for task in tasks:
            task.finished.wait(deadline - time.monotonic())
        shutil.rmtree(self.files.folder, ignore_errors=True)


class Visits:
    def __init__(self, root: Path, models: Models) -> None:
        self.root = root
        self.models = models
        self._open: dict[str, Visit] = {}
        self._places = threading.Semaphore(MOST_WAITING)
        self._closed = threading.Event()
        threading.Thread(target=self._keep_sweeping, daemon=True).start()

    def begin(self) -> Visit:
        visit = Visit(self.root, self.models, self._places)
        self._open[visit.id] = visit
        return visit

    def find(self, key: str) -> Visit | None:
        """Asking for a visit shows that its page is still there."""
        visit = self._open.get(key)
        if visit is not None:
            visit.presence.hear()
        return visit

    def end(self, visit: Visit) -> None:
        self._open.pop(visit.id, None)
        visit.close()

    def sweep(self, kept_seconds: float) -> None:
        for visit in [*self._open.values()]:
            if time.monotonic() - visit.presence.heard >= kept_seconds:
                self.end(visit)

    def _keep_sweeping(self) -> None:
        while not self._closed.wait(SWEEP_SECONDS):
            self.sweep(KEPT_SECONDS)

    def close(self) -> None:
        self._closed.set()
        self.sweep(0)
