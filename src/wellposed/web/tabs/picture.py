"""The tab with the current picture, which is drawn or opened, and then checked, edited, undone and saved."""

import re
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import Any

from wellposed.core.results import Result
from wellposed.core.scene import Scene
from wellposed.diffusion.results import Drawn
from wellposed.diffusion.steering.attention import attention_sheet
from wellposed.io.images import read_image, read_notes
from wellposed.web import examples
from wellposed.web.files import PREVIEW, Stored
from wellposed.web.forms import Form
from wellposed.web.history import History, Step
from wellposed.web.models import DIFFUSION, PHOTOS, RELATIONS
from wellposed.web.pictures import Picture
from wellposed.web.tabs.rules import RulesTab
from wellposed.web.tabs.tab import Setting, Tab
from wellposed.web.tasks import Task

DIFFUSION_NOTES = {"description", "seed", "prompt"}  # which `Drawn.save` writes


class PictureTab(Tab):
    def __init__(self, setting: Setting, rules: RulesTab) -> None:
        super().__init__(setting)
        self.rules = rules
        self.history = History()
        self.actions |= {
            "draw": self.draw,
            "edit": self.edit,
            "check": self.check,
            "describe": self.describe,
            "undo": lambda form: self.history.undo(),
            "redo": lambda form: self.history.redo(),
            "go": lambda form: self.history.go_to(form.choice("step", self.history.steps)),
            "choose": self.choose,
        }
        self.receivers["open"] = self.open

    def contents(self) -> dict[str, Any]:
        return self.history.view()

    def choose(self, form: Form) -> None:
        step = form.choice("step", self.history.steps)
        step.chosen = form.number("index", "Picture", 0, len(step.pictures) - 1)

    def draw(self, form: Form) -> None:
        role, text, reading = self._understand(form, "draw", "Describe a picture")
        count = form.count()
        first_seed = form.seed()
        if role == DIFFUSION:
            options = self._diffusion_options(form) | {"attention": self._is_steered(form)}
        else:
            options = {"size": form.choice("size", self.models.sizes) if form.text("size") else None}

        def work(task: Task) -> None:
            model = self.models.painter(role)
            step = Step("Drawn", text, [], _rule_notes(options))
            task.report(0, count)
            for seeds in batched(range(first_seed, first_seed + count), self.models.at_once(role)):
                results = model.generate(text, len(seeds), seed=seeds[0], **options)
                pictures = [self._kept(each, f"seed-{each.seed}.png", role, reading) for each in results]
                task.report(len(step.pictures) + len(pictures), count)
                with self.lock:
                    step.pictures += pictures
                    if seeds[0] == first_seed:  # the rest join it as they come
                        step.chosen = next((index for index, each in enumerate(results) if each.ok), 0)
                        self.history.add(step)

        self.start("Drawing", ("draw", form), work)

    def edit(self, form: Form) -> None:
        role, text, reading = self._understand(form, "edit", "Say what to change")
        seed = form.seed()
        options = self._diffusion_options(form) if role == DIFFUSION else {}

        def work(task: Task) -> None:
            before = self.history.step
            source = before.picture.file.path
            result = self.models.painter(role).edit(source, text, seed=seed, **options)
            task.proceed()
            if not result.changes:
                why = "It is already as you ask." if result.ok else f"It fails: {result.check.reason}."
                self.tell("note" if result.ok else "warning", f"Nothing was changed. {why}")
                return
            picture = self._kept(result, _edited_name(source), role, reading)
            notes = [f"{change[0].upper()}{change[1:]}." for change in result.changes]
            with self.lock:
                self.history.add(Step("Edited", text, [picture], notes + _rule_notes(options), parent=before))

        self.start("Editing", ("edit", form), work)

    def check(self, form: Form) -> None:
        role, text, reading = self._understand(form, "check", "Say what should be true")

        def work(task: Task) -> None:
            picture = self.history.step.picture
            model = self.models.checker(role)
            check = model.check(picture.file.path, text)
            task.proceed()
            with self.lock:
                picture.judge(check, reading, is_asked=True)
                picture.mark_meant(check, model.vocabulary)

        self.start("Checking", ("check", form), work)

    def describe(self, form: Form) -> None:
        self.start(
            "Finding objects", "describe", lambda task: self._describe(self.history.step.picture, task)
        )

    def _describe(self, picture: Picture, task: Task) -> None:
        model = self.models.checker(picture.role)
        scene = model.describe(picture.file.path)
        task.proceed()
        with self.lock:
            picture.list_objects(scene, model.vocabulary)
            self._suggest(picture, scene)

    def open(self, path: Path) -> None:
        self.show(self.files.adopt(path))

    def show(self, file: Stored) -> None:
        """Make a file the current picture."""
        self.start("Opening", file, partial(self._show, file))

    def _show(self, file: Stored, task: Task) -> None:
        picture = Picture(file, self._role_for(file))
        if picture.role == RELATIONS and self.models.relations.reader:
            self._describe(picture, task)
        task.proceed()
        with self.lock:
            self.history.add(Step("Opened", file.path.name, [picture]))

    def _role_for(self, file: Stored) -> str:
        if file.size == self.models.diffusion.size and read_notes(file.path).keys() >= DIFFUSION_NOTES:
            return DIFFUSION
        is_own = self.models.relations.domain.includes(read_image(file.path, at_least=PREVIEW))
        return RELATIONS if is_own else PHOTOS

    def _understand(self, form: Form, action: str, label: str) -> tuple[str, str, str]:
        """The model's role, the text, and how it is read. A typo is refused before anything is queued."""
        text = form.filled("text", label)
        reading = self.models.reading(Form(form.values | {"action": action}))
        return self.models.role(form, action), text, reading

    def _diffusion_options(self, form: Form) -> dict[str, Any]:
        return {
            "rules": self.rules.in_use(),
            "steer": form.text("steer") or None,
            "negative": form.text("negative") or None,
        }

    def _is_steered(self, form: Form) -> bool:
        return bool(self.models.diffusion.understand(form.text("text"), form.text("steer") or None).facts)

    def _kept(self, result: Result, name: str, role: str, reading: str) -> Picture:
        picture = Picture(self.files.keep(result, name), role, result.seed)
        picture.judge(result.check, reading, self.plain(_remark(result)))
        if result.check.scene is not None:
            self._suggest(picture, result.check.scene)
        if isinstance(result, Drawn):
            for noun, values in result.attention:
                sheet = attention_sheet(result.image, [(noun, values)])
                picture.attention.append({"noun": noun, "url": self.files.save(sheet, "attention.png")})
        return picture

    def _suggest(self, picture: Picture, scene: Scene) -> None:
        if picture.role == RELATIONS:
            picture.suggest = cache(partial(examples.suggestions, self.models.relations, scene))


def _remark(result: Result) -> str:
    if isinstance(result, Drawn) and result.unchecked:
        return result.unchecked
    if result.tries < 2:
        return ""
    return f"It took {result.tries} tries." if result.ok else f"This is the best of {result.tries} tries."


def _rule_notes(options: dict[str, Any]) -> list[str]:
    return [f"Asked to follow “{rule.name}”." for rule in options.get("rules", ())]


def _edited_name(source: Path) -> str:
    """So that saving each step of "cat.jpg" gives cat-edit-1.png, cat-edit-2.png, and so on."""
    earlier = re.fullmatch(r"(.*)-edit-(\d{1,6})", source.stem)
    if earlier is None:
        return f"{source.stem}-edit-1.png"
    return f"{earlier[1]}-edit-{int(earlier[2]) + 1}.png"
