"""The tab that reads a visitor's picture, checks a sentence against it, and edits it."""

from dataclasses import dataclass

import gradio as gr
from PIL import Image

from wellposed.core.relation_model import RelationModel
from wellposed.core.showing import boxed, marks
from wellposed.errors import InputError
from wellposed.language.variations import inverted, is_reversible, single
from wellposed.web import views
from wellposed.web.examples import examples
from wellposed.web.forms import seed_box
from wellposed.web.visits import RELATIONS, Visits, queued


@dataclass(frozen=True)
class Actions:
    model: RelationModel
    visits: Visits

    def read(self, path: str | None) -> tuple[Image.Image | None, str]:
        if path is None:
            return None, ""
        with self.visits.turn(RELATIONS) as messages:
            image = self.model.open(path)
            if self.model.reader is None:
                return boxed(image, []), views.note(f"{self.model.title} does not find objects.")
            scene = self.model.describe(image)
            words = self.model.vocabulary
            return boxed(image, marks(scene, image.size, words, first=1)), views.findings(scene, words)
        return None, messages.html

    def check(self, path: str | None, text: str | None) -> str:
        with self.visits.turn(RELATIONS) as messages:
            return views.verdicts(self.model.check(_given(path), text or "")) + messages.html
        return messages.html

    def edit(
        self, path: str | None, text: str | None, seed: int | None, request: gr.Request
    ) -> tuple[str | None, str]:
        with self.visits.turn(RELATIONS) as messages:
            result = self.model.edit(_given(path), text or "", seed=seed or 0)
            # Gradio hands a file over as it is, but would encode an image again, without its notes.
            target = self.visits.of(request).folder / "edited.png"
            result.save(target)
            return str(target), views.changes(result) + views.verdicts(result.check) + messages.html
        return None, messages.html


def build(model: RelationModel, visits: Visits) -> None:
    samples = _samples(model, visits)

    def choose(event: gr.SelectData) -> tuple[str, str]:
        return samples[event.index]

    with gr.Row():
        with gr.Column():
            upload = gr.File(label="Picture", elem_id="picture", height=120)
            gallery = gr.Gallery(
                [path for path, _ in samples],
                label="Examples",
                columns=4,
                height=170,
                allow_preview=False,
                interactive=False,
                buttons=[],
                elem_id="samples",
            )
            marked = _picture("What was found", "marked")
            found = gr.HTML(elem_id="found")
        with gr.Column():
            text = gr.Textbox(label="What should hold, or what to change", elem_id="wish", max_lines=4)
            seed = seed_box()
            with gr.Row():
                check_button = gr.Button("Check")
                edit_button = gr.Button("Edit", variant="primary")
            outcome = gr.HTML(elem_id="outcome")
            edited = _picture("Edited", "edited")

    actions = Actions(model, visits)
    gallery.select(choose, None, [upload, text], api_visibility="private")
    upload.change(actions.read, upload, [marked, found], api_name="read", **queued(RELATIONS))
    upload.change(lambda: (None, ""), None, [edited, outcome], api_visibility="private")
    check_button.click(actions.check, [upload, text], outcome, api_name="check", **queued(RELATIONS))
    gr.on(
        [edit_button.click, text.submit],
        actions.edit,
        [upload, text, seed],
        [edited, outcome],
        api_name="edit",
        **queued(RELATIONS),
    )


def _samples(model: RelationModel, visits: Visits) -> list[tuple[str, str]]:
    """Pictures of the model's own, each with a sentence that is false of it."""
    words = model.vocabulary
    samples: list[tuple[str, str]] = []
    for description in examples(model):
        if is_reversible(description, words):
            path = visits.root / f"example-{len(samples) + 1}.png"
            model.generate(description)[0].save(path)
            opposite = inverted(single(description, description.facts[0]), words)
            samples.append((str(path), words.text(opposite)))
    return samples


def _picture(label: str, name: str) -> gr.Image:
    return gr.Image(
        label=label, elem_id=name, format="png", height=420, interactive=False, buttons=["download"]
    )


def _given(path: str | None) -> str:
    if path is None:
        raise InputError("Drop in a picture first, or click an example.")
    return path
