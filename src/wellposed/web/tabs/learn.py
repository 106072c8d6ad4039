"""The tab that learns a rule from a visitor's photos, and compares pictures with and without it."""

import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.learning import learn_rule
from wellposed.errors import InputError
from wellposed.evaluation.rules import protocol
from wellposed.io.images import is_picture, read_image, write_png
from wellposed.web import views
from wellposed.web.forms import count_and_seed
from wellposed.web.visits import DIFFUSION, Visits, queued

MOST_PHOTOS = 100


class _Cancelled(Exception):
    pass


@dataclass(frozen=True)
class Actions:
    model: DiffusionModel
    visits: Visits

    def learn(
        self,
        files: list[str] | None,
        scene: str | None,
        words: str | None,
        steps: int,
        request: gr.Request,
        progress: gr.Progress = gr.Progress(),  # noqa: B008
    ) -> tuple[Any, str]:
        """A run that is refused or cancelled leaves the visitor's earlier rule as it was."""
        visit = self.visits.of(request)
        cancelled = threading.Event()  # a new one, since a cancelled run may still be ending
        visit.cancelled = cancelled
        visit.is_rule_new = False
        paths = sorted(map(Path, files or []), key=lambda path: path.name)
        photos = [path for path in paths if is_picture(path)]
        others = [path.name for path in paths if not is_picture(path)]
        skipped = views.note(f"Skipped, as not photos: {', '.join(others)}") if others else ""

        def on_step(step: int, steps: int) -> None:
            if cancelled.is_set():
                raise _Cancelled
            progress((step, steps), "Learning")

        with self.visits.turn(DIFFUSION) as messages:
            if not 0 < len(photos) <= MOST_PHOTOS:
                raise InputError(f"Drop in 1 to {MOST_PHOTOS} photos. A dozen is usual.")
            target = Path(tempfile.mkdtemp(dir=visit.folder), "learned_rule.safetensors")
            try:
                visit.rule = learn_rule(
                    photos,
                    target,
                    model=self.model,
                    scene=scene or "",
                    description=words or "",
                    steps=int(steps),
                    previews=0,
                    on_step=on_step,
                )
            except _Cancelled:
                shutil.rmtree(target.parent, ignore_errors=True)
                return gr.skip(), views.note("Cancelled.")
            visit.is_rule_new = True
            return str(target), views.note(f"Learned from {len(photos)} photos.") + messages.html + skipped
        return gr.skip(), messages.html + skipped

    def cancel(self, request: gr.Request) -> Any:
        visit = self.visits.of(request)
        visit.cancelled.set()
        return gr.skip() if visit.is_rule_new else views.note("Cancelled.")

    def compare(self, text: str, scene: str, count: int, seed: int | None, request: gr.Request) -> str:
        with self.visits.turn(DIFFUSION) as messages:
            rule = self.visits.of(request).rule
            if rule is None:
                raise InputError("Learn a rule first.")
            text = text or f"a photo of {scene}"
            # With the rule first, as only that can be refused for leaving it no room.
            after = self.model.generate(text, int(count), seed=seed or 0, rules=[rule])
            before = self.model.generate(text, int(count), seed=seed or 0)
            shown = views.heading("Before") + views.cards(before)
            shown += views.heading("After, with the rule") + views.cards(after)
            return shown + messages.html
        return messages.html

    def compare_new(self, text: str, scene: str, count: int, seed: int | None, request: gr.Request) -> Any:
        if not self.visits.of(request).is_rule_new:
            return gr.skip()
        return self.compare(text, scene, count, seed, request)

    def example(self, request: gr.Request) -> tuple[list[str], str, str]:
        paths = []
        for number, photo in enumerate(protocol.photos(0), 1):
            path = self.visits.of(request).folder / f"fruit-{number:02}.png"
            write_png(path, read_image(photo))
            paths.append(str(path))
        return paths, protocol.SCENE, protocol.DESCRIPTION


def build(model: DiffusionModel, visits: Visits) -> None:
    with gr.Row():
        with gr.Column(scale=2):
            files = gr.File(
                label="Photos that follow the rule", file_count="multiple", height=200, elem_id="photos"
            )
            example_button = gr.Button(
                "Example: fruit hangs by its stalk", size="sm", visible=model.preset.world == "orchard"
            )
            scene = gr.Textbox(label="What the photos show", placeholder=protocol.SCENE, elem_id="scene")
            words = gr.Textbox(label="The rule in words", placeholder=protocol.DESCRIPTION, elem_id="words")
            usual_steps = model.preset.rule_steps
            steps = gr.Slider(1, 10 * usual_steps, usual_steps, step=1, label="Steps", elem_id="steps")
            with gr.Row():
                learn_button = gr.Button("Learn", variant="primary")
                cancel_button = gr.Button("Cancel", variant="stop")
            status = gr.HTML(elem_id="status", min_height=70)
            saved = gr.File(label="The rule, to download", interactive=False, height=80, elem_id="rule")
        with gr.Column(scale=3):
            text = gr.Textbox(label="Prompt to compare", placeholder="a photo of what the photos show")
            inputs = [text, scene, *count_and_seed(5 if model.is_small else 1)]
            compare_button = gr.Button("Compare")
            shown = gr.HTML(elem_id="compared")

    actions = Actions(model, visits)
    example_button.click(actions.example, None, [files, scene, words], api_visibility="private")
    learning = learn_button.click(
        actions.learn,
        [files, scene, words, steps],
        [saved, status],
        show_progress_on=status,
        api_name="learn",
        **queued(DIFFUSION),
    )
    learning.success(actions.compare_new, inputs, shown, api_visibility="private", **queued(DIFFUSION))
    cancel_button.click(actions.cancel, None, status, cancels=learning, api_name="cancel_learning")
    triggers = [compare_button.click, text.submit]
    gr.on(triggers, actions.compare, inputs, shown, api_name="compare", **queued(DIFFUSION))
