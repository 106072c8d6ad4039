"""The tab that searches several photographs for one sentence, or scores each against its own."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from wellposed.core.model import Model
from wellposed.io.cache import open_cache
from wellposed.io.datasets import INDEX_SUFFIXES, read_rows
from wellposed.io.files import write_json_lines
from wellposed.jobs.cases import cases_in
from wellposed.jobs.finding import Search
from wellposed.jobs.scored import Scored
from wellposed.jobs.scoring import score
from wellposed.jobs.summary import NOTE, Summary
from wellposed.web import examples
from wellposed.web.files import Stored
from wellposed.web.forms import FieldError, Form
from wellposed.web.tabs.photos import PhotosTab
from wellposed.web.tabs.picture import PictureTab
from wellposed.web.tabs.tab import Setting
from wellposed.web.tasks import Task

EXAMPLES_EACH = 2  # pictures of a description

type Rows = dict[str, list[Scored]]  # by the photo's address


class AlbumTab(PhotosTab):
    """Photos are judged one at a time, so that a run shows its progress and can stop."""

    def __init__(self, setting: Setting, picture: PictureTab) -> None:
        super().__init__(setting)
        self.prompts: dict[str, str] = {}  # that the files hold, by address
        self.captions: dict[str, str] = {}  # from a metadata file, by file name, with a line for each row
        self.rows: Rows = {}
        self.outcome: dict[str, Any] | None = None
        self._scored: dict[tuple[str, Stored, str], list[Scored]] = {}  # by role, photo and text
        self.actions |= {
            "search": self.search,
            "score": self.score,
            "example": self.example,
            "open": lambda form: picture.show(form.choice("photo", self.photos)),
        }

    def add(self, path: Path) -> None:
        if path.suffix.lower() not in INDEX_SUFFIXES:
            super().add(path)
            return
        lines: dict[str, list[str]] = {}
        for row in read_rows(path):
            lines.setdefault(row.path.name, []).append(_one_line(row.caption))
        self.captions = self.captions | {name: "\n".join(texts) for name, texts in lines.items()}
        self.tell("note", f"{path.name} gave sentences for {len(lines):,} file names.")

    def include(self, photo: Stored) -> None:
        self.prompts[photo.url] = "".join(_one_line(case.text) for case in cases_in(photo.path.parent))
        super().include(photo)

    def example(self, form: Form) -> None:
        def work(task: Task) -> None:
            model = self.models.relations
            texts = [model.wording(description) for description in examples.descriptions(model)]
            for result in model.generate(texts, EXAMPLES_EACH, size=[*self.models.sizes.values()][-1]):
                task.proceed()
                self.include(self.files.keep(result, f"example-{result.seed + 1}.png"))

        self.start("Drawing examples", "example", work)

    def clear(self, form: Form) -> None:
        with self.lock:
            super().clear(form)
            self.captions = {}
            self.outcome = None

    def search(self, form: Form) -> None:
        photos = self.chosen()
        text = form.filled("text", "Search for")
        reading = self.models.reading(Form(form.values | {"action": "album"}))
        role = self.models.role(form, "album")

        def work(task: Task) -> None:
            model = self.models.checker(role)
            # The cache tells what is in the photos, so it stays with the visitor's own files.
            with open_cache(self.files.folder) as cache:
                search = Search(model, text, model.parse(text), cache)
                rows = self._each(task, photos, lambda photo: search.batch([photo.path]))
            best_first = dict(sorted(rows.items(), key=lambda item: item[1][0].best_first()))
            self._finish(best_first, {"reading": reading})

        self.start("Searching", ("search", form, photos), work)

    def score(self, form: Form) -> None:
        photos = self.chosen()
        role = self.models.role(form, "album")
        filled = Form({photo.url: self._sentences(photo) for photo in photos} | form.values)
        texts = {photo.url: filled.text(photo.url) for photo in photos}
        if not any(texts.values()):
            raise FieldError(photos[0].url, "Write a sentence under each photo first.")

        def judge(photo: Stored) -> list[Scored]:
            """After a sentence is corrected, only its own photo is read again."""
            key = (role, photo, texts[photo.url])
            if key not in self._scored:
                self._scored[key] = self._score(photo, texts[photo.url], self.models.checker(role))
            return self._scored[key]

        def work(task: Task) -> None:
            rows = self._each(task, photos, judge)
            summary = Summary(row for own in rows.values() for row in own)
            self._finish(rows, {"figures": summary.lines(), "note": NOTE})

        self.start("Scoring", ("score", role, texts), work)

    def _sentences(self, photo: Stored) -> str:
        return self.captions.get(photo.path.name) or self.prompts[photo.url]

    def _score(self, photo: Stored, text: str, model: Model) -> list[Scored]:
        if not text:
            return [Scored(photo.path.name, "", None, None, "It has no sentence.")]
        index = photo.path.with_name("metadata.jsonl")  # each photo lies alone in a folder
        if text == self.prompts[photo.url]:  # `score` then reads past a prompt's words of style
            index.unlink(missing_ok=True)
        else:
            lines = [line for line in text.splitlines() if line.strip()]
            write_json_lines(index, ({"file_name": photo.path.name, "text": line} for line in lines))
        return list(score(photo.path.parent, model=model, cache=False))

    def _each(self, task: Task, photos: list[Stored], judge: Callable[[Stored], list[Scored]]) -> Rows:
        rows = {}
        task.report(0, len(photos))
        for done, photo in enumerate(photos, 1):
            judged = judge(photo)
            rows[photo.url] = [replace(r, image=photo.path.name, reason=self.plain(r.reason)) for r in judged]
            task.report(done, len(photos))
        return rows

    def _finish(self, rows: Rows, outcome: dict[str, Any]) -> None:
        every = [row for own in rows.values() for row in own]
        path = self.files.new("results.jsonl")
        write_json_lines(path, (row.to_json() for row in every))
        counts = {
            "holds": sum(row.holds is True for row in every),
            "judged": sum(row.holds is not None for row in every),
            "unjudged": sum(row.holds is None for row in every),
        }
        with self.lock:
            # The photos keep this order, so that none moves away from a sentence being written for it.
            self.photos = {url: self.photos[url] for url in [*rows, *self.photos] if url in self.photos}
            self.rows = rows
            self.outcome = {**outcome, **counts, "url": self.files.share(path)}

    def contents(self) -> dict[str, Any]:
        photos = [
            {
                **photo.view(),
                "sentences": self._sentences(photo),
                "rows": [row.to_json() for row in self.rows.get(url, ())],
            }
            for url, photo in self.photos.items()
        ]
        return {"photos": photos, "outcome": self.outcome}


def _one_line(text: str) -> str:
    return " ".join(text.split())
