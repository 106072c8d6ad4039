"""The tabs of a Stable Diffusion model: steer, and learn a rule."""

import shutil
import threading
from pathlib import Path
from typing import Any

import gradio as gr

from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.learning import learn_rule
from wellposed.diffusion.steering.attention import attention_sheet
from wellposed.errors import InputError
from wellposed.evaluation.rules import protocol
from wellposed.io.images import is_picture, read_image, write_png
from wellposed.web import views
from wellposed.web.forms import count_and_seed, prompt_form
from wellposed.web.visits import Visits, queued
from wellposed.worlds.orchard.scenes import KINDS

MOST_PHOTOS = 100
FRUIT = [
    "an apple left of a lemon",
    "a plum above a pear",
    "a cherry below an orange. a lime right of the cherry",
]
ANYTHING = ["a cat left of a dog. a lamp above the cat", "a teapot behind a cup, watercolour"]


class _Cancelled(Exception):
    pass


def steer_tab(model: DiffusionModel, visits: Visits) -> None:
    def steer(text: str, count: int, seed: int) -> str:
        first, *_ = drawn = model.generate(text, count, seed=seed, attention=True)
        if not first.attention:
            return views.cards(drawn) + views.note("No relation was found, so nothing was steered.")
        sheet = views.picture(attention_sheet(first.image, first.attention), "each noun's attention")
        return f"{views.cards(drawn)}<h3>Where the first picture's nouns look</h3>{sheet}"

    hint, samples = f"Relations steer the model {model.name}.", ANYTHING
    if model.name == "orchard":
        hint, samples = f"{hint} It knows these fruits: {', '.join(KINDS)}.", FRUIT
    prompt_form("Steer", steer, visits, "diffusion", hint, samples, 8 if model.is_small else 1)


def rule_tab(model: DiffusionModel, visits: Visits) -> None:
    def learn(
        files: list[str] | None,
        scene: str,
        words: str,
        steps: int,
        request: gr.Request,
        progress: gr.Progress = gr.Progress(),  # noqa: B008
    ) -> tuple[str | None, str]:
        visit, paths = visits.of(request), sorted(map(Path, files or []), key=lambda path: path.name)
        cancelled = visit.cancelled = threading.Event()  # a cancelled run may still be ending
        photos, strays = [*filter(is_picture, paths)], [path.name for path in paths if not is_picture(path)]
        skipped = views.note(f"Skipped, as not photos: {', '.join(strays)}") * bool(strays)

        def on_step(step: int, steps: int) -> None:
            if cancelled.is_set():
                raise _Cancelled
            progress((step, steps), "Learning")

        with visits.turn("diffusion") as problems:
            if not 0 < len(photos) <= MOST_PHOTOS:
                raise InputError(f"Drop in 1 to {MOST_PHOTOS} photos. A dozen is usual.")
            visit.rule, target = None, visit.folder / "rule" / "learned_rule.safetensors"
            shutil.rmtree(target.parent, ignore_errors=True)
            lesson: dict[str, Any] = {"scene": scene or "", "description": words or "", "steps": int(steps)}
            try:
                visit.rule = learn_rule(photos, target, model=model, previews=0, on_step=on_step, **lesson)
            except _Cancelled:
                return None, views.note("Cancelled.")
            return str(target), views.note(f"Learned from {len(photos)} photos.") + skipped
        return None, problems[0] + skipped

    def cancel(request: gr.Request) -> object:
        (visit := visits.of(request)).cancelled.set()
        return gr.skip() if visit.rule else views.note("Cancelled.")

    def compare(text: str, scene: str, count: int, seed: int | None, request: gr.Request) -> str:
        with visits.turn("diffusion") as problems:
            if (rule := visits.of(request).rule) is None:
                raise InputError("Learn a rule first.")
            text = text or f"a photo of {scene}"
            after, before = (model.generate(text, int(count), seed=seed or 0, rules=r) for r in ([rule], []))
            return views.cards(before, "Before") + views.cards(after, "After, with the rule")
        return problems[0]

    def example(request: gr.Request) -> tuple[list[str], str, str]:
        paths = [
            visits.of(request).folder / f"fruit-{number + 1:02}.png" for number in range(protocol.PHOTOS)
        ]
        for path, photo in zip(paths, protocol.photos(0)):
            write_png(path, read_image(photo))
        return [*map(str, paths)], protocol.SCENE, protocol.DESCRIPTION

    with gr.Row():
        with gr.Column(scale=2):
            files = gr.File(
                label="Photos that follow the rule", file_count="multiple", height=200, elem_id="photos"
            )
            fills = gr.Button("Example: fruit hangs by its stalk", size="sm", visible=model.name == "orchard")
            scene = gr.Textbox(label="What the photos show", placeholder=protocol.SCENE, elem_id="scene")
            words = gr.Textbox(label="The rule in words", placeholder=protocol.DESCRIPTION, elem_id="words")
            usual = model.preset.rule_steps
            steps = gr.Slider(1, 10 * usual, usual, step=1, label="Steps", elem_id="steps")
            with gr.Row():
                learns, cancels = gr.Button("Learn", variant="primary"), gr.Button("Cancel", variant="stop")
            status = gr.HTML(elem_id="status", min_height=70)
            saved = gr.File(label="The rule, to download", interactive=False, height=80, elem_id="rule")
        with gr.Column(scale=3):
            text = gr.Textbox(label="Prompt to compare", placeholder="a photo of what the photos show")
            inputs = [text, scene, *count_and_seed(5 if model.is_small else 1)]
            compares = gr.Button("Compare")
            shown = gr.HTML(elem_id="compared")
    fills.click(example, None, [files, scene, words], api_visibility="private")
    learning = learns.click(
        learn,
        [files, scene, words, steps],
        [saved, status],
        show_progress_on=status,
        api_name="learn",
        **queued("diffusion"),
    )
    cancels.click(cancel, None, status, cancels=learning, api_name="cancel_learning")
    gr.on([compares.click, text.submit], compare, inputs, shown, api_name="compare", **queued("diffusion"))

    def compare_if_learned(text: str, scene: str, count: int, seed: int | None, request: gr.Request) -> str:
        return compare(text, scene, count, seed, request) if visits.of(request).rule else ""

    learning.success(compare_if_learned, inputs, shown, api_visibility="private", **queued("diffusion"))
