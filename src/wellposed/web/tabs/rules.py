"""The tab that learns rules from a visitor's photos, keeps them, and compares pictures with and without."""

from dataclasses import dataclass
from itertools import batched, count
from pathlib import Path
from typing import Any

from wellposed.diffusion.rules.learning import learn_rule
from wellposed.diffusion.rules.rule import Rule
from wellposed.errors import InputError
from wellposed.io.images import read_image, write_png
from wellposed.web import examples
from wellposed.web.forms import Form
from wellposed.web.models import DIFFUSION
from wellposed.web.tabs.photos import PhotosTab
from wellposed.web.tabs.tab import Setting
from wellposed.web.tasks import Task

MOST_EFFORT = 10  # times the model's usual number of steps
LONGEST_STEM = 40  # characters, which leave a file's name room for a number


@dataclass
class Kept:
    rule: Rule
    url: str
    is_used: bool = True

    def view(self) -> dict[str, Any]:
        rule = self.rule
        return {
            "name": rule.name,
            "url": self.url,
            "used": self.is_used,
            "description": rule.settings.get("description"),
            "took": rule.took,
            "verdict": rule.verdict,
        }


class RulesTab(PhotosTab):
    """A rule joins the others only once it is whole, so a refused or cancelled run costs none of them."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.rules: dict[str, Kept] = {}  # by name
        self.comparison: dict[str, Any] | None = None
        self.actions |= {
            "example": self.example,
            "learn": self.learn,
            "compare": self.compare,
            "use": self.use,
        }
        self.receivers["load"] = self.load

    def contents(self) -> dict[str, Any]:
        rules = [kept.view() for kept in self.rules.values()]
        return {**super().contents(), "rules": rules, "comparison": self.comparison}

    def in_use(self) -> list[Rule]:
        with self.lock:
            return [kept.rule for kept in self.rules.values() if kept.is_used]

    def use(self, form: Form) -> None:
        form.choice("rule", self.rules).is_used = form.values.get("used") is True

    def example(self, form: Form) -> None:
        lesson = form.choice("lesson", examples.lessons(self.models.diffusion))
        self.clear(form)
        for number, photo in enumerate(lesson.photos(0), 1):
            path = self.files.new(f"example-{number:02}.png")
            write_png(path, read_image(photo))
            self.add(path)

    def load(self, path: Path) -> None:
        self.models.diffusion.for_rules(path).load_rules(path)  # so that a refusal names the visitor's file
        self._keep(path)

    def learn(self, form: Form) -> None:
        model = self.models.diffusion
        photos = sorted((photo.path for photo in self.chosen()), key=lambda path: path.name)
        lesson: dict[str, Any] = {
            "scene": form.filled("scene", "What the photos show"),
            "description": form.filled("description", "The rule in words"),
            "steps": form.number("steps", "Steps", 1, MOST_EFFORT * model.preset.rule_steps),
        }

        def work(task: Task) -> None:
            path = self.files.new("my-rule.safetensors")
            learn_rule(photos, path, model=model, previews=0, on_step=task.report, **lesson)
            task.proceed()
            rule = self._keep(path)
            task.turn_to("Comparing")
            self._compare(task, [rule], _usual_prompt(rule), self.models.counts[DIFFUSION], seed=0)

        self.start("Learning", ("learn", photos, lesson), work)

    def _free_name(self, wanted: str) -> str:
        taken = {name.casefold() for name in self.rules}
        names = (wanted if number == 1 else f"{wanted[:LONGEST_STEM]}-{number}" for number in count(1))
        return next(name for name in names if name.casefold() not in taken)

    def _keep(self, path: Path) -> Rule:
        """The newest rule alone is in use, until the visitor chooses otherwise."""
        with self.lock:
            renamed = path.replace(self.files.new(f"{self._free_name(path.stem)}.safetensors"))
            rule = Rule.load(renamed)
            for kept in self.rules.values():
                kept.is_used = False
            self.rules[rule.name] = Kept(rule, self.files.share(renamed))
        return rule

    def compare(self, form: Form) -> None:
        rules = self.in_use()
        if not rules:
            raise InputError("Learn a rule or open a rule file first, and tick it.")
        text = form.text("text") or _usual_prompt(rules[-1]) or form.filled("text", "Prompt")
        pictures = form.count()
        seed = form.seed()
        request = ("compare", form, rules)
        self.start("Comparing", request, lambda task: self._compare(task, rules, text, pictures, seed))

    def _compare(self, task: Task, rules: list[Rule], text: str, pictures: int, seed: int) -> None:
        model = self.models.diffusion.for_rules(rules)
        pairs: list[dict[str, Any]] = []
        task.report(0, pictures)
        for seeds in batched(range(seed, seed + pictures), self.models.at_once(DIFFUSION)):
            # With the rules first, as only that can be refused for leaving them no room.
            after = model.generate(text, len(seeds), seed=seeds[0], rules=rules)
            before = model.generate(text, len(seeds), seed=seeds[0])
            for plain, ruled in zip(before, after):
                without = self.files.keep(plain, f"seed-{plain.seed}.png")
                ruled_file = self.files.keep(ruled, f"seed-{ruled.seed}-with-rule.png")
                pairs.append({"seed": plain.seed, "without": without.url, "with": ruled_file.url})
            task.report(len(pairs), pictures)
        self.comparison = {"text": text, "rules": [rule.name for rule in rules], "pairs": pairs}


def _usual_prompt(rule: Rule) -> str:
    """Empty for another tool's embedding, which does not say what it was learned on."""
    scene = rule.settings.get("scene")
    return f"a photo of {scene}" if scene else ""
