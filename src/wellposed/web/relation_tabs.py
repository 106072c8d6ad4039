"""The tabs of a relation model: generate, and read and edit."""

from contextlib import suppress
from typing import Any

import gradio as gr
import numpy as np

from wellposed.core.relation_model import RelationModel
from wellposed.core.scene import Scene
from wellposed.errors import InputError
from wellposed.io.images import read_image
from wellposed.language.description import UNSAID, Description
from wellposed.language.variations import inverted, is_reversible, random_description, single
from wellposed.objects.model import ObjectModel
from wellposed.web import views
from wellposed.web.forms import prompt_form, seed_box
from wellposed.web.visits import Visits, queued


def examples(model: RelationModel) -> list[Description]:
    """Made from the model's own words, so that any model has some. Each object gets one adjective."""
    words, rng, found = model.vocabulary, np.random.default_rng(0), []
    others = [index for index in range(len(words.counts)) if index != words.noun_index]
    said = {words.noun_index, max(others, key=words.counts.__getitem__, default=None)}
    seen = (
        map(words.indices, model.kinds)
        if isinstance(model, ObjectModel)
        else rng.integers(words.counts, size=(20, len(words.counts))).tolist()
    )
    kinds = sorted({tuple(value if i in said else UNSAID for i, value in enumerate(kind)) for kind in seen})
    with suppress(InputError):  # too few words for so many relations
        for relations in (1, 1, 2, 3):
            found.append(random_description(words, [*map(words.thing, kinds)], relations, rng))
    return found


def generate_tab(model: RelationModel, visits: Visits) -> None:
    def generate(text: str, count: int, seed: int) -> str:
        return views.cards(model.generate(text, count, seed=seed))

    words = model.vocabulary
    groups = {**words.attributes, "relations": map(words.relation_phrase, words.relations)}
    known = "; ".join(f"{name}: {', '.join(values)}" for name, values in groups.items())
    samples = [words.text(description) for description in examples(model)]
    prompt_form("Generate", generate, visits, "relations", f"This model knows {known}.", samples, 6)


def edit_tab(model: RelationModel, visits: Visits) -> None:
    def read(path: str | None) -> tuple[Any, str]:
        if path is None:
            return None, ""
        with visits.turn("relations") as problems:
            image = read_image(path)
            if not isinstance(model, ObjectModel):
                return views.overlay(image, Scene(())), views.note("A pixel model does not find objects.")
            scene = model.describe(image)
            return views.overlay(image, scene), views.findings(scene, model.vocabulary)
        return None, problems[0]

    def check(path: str | None, text: str) -> str:
        with visits.turn("relations") as problems:
            return views.verdicts(model.check(_given(path), text or ""))
        return problems[0]

    def edit(path: str | None, text: str, seed: int | None, request: gr.Request) -> tuple[str | None, str]:
        with visits.turn("relations") as problems:
            result = model.edit(_given(path), text or "", seed=seed or 0)
            result.save(target := visits.of(request).folder / "edited.png")
            return str(target), views.verdicts(result.check)
        return None, problems[0]

    words, samples = model.vocabulary, []
    for number, description in enumerate(d for d in examples(model) if is_reversible(d, model.vocabulary)):
        model.generate(description)[0].save(path := visits.root / f"example-{number + 1}.png")
        samples.append((str(path), words.text(inverted(single(description, description.facts[0]), words))))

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
            text = gr.Textbox(label="What should hold", elem_id="wish", max_lines=4)
            seed = seed_box()
            with gr.Row():
                checks, edits = gr.Button("Check"), gr.Button("Edit", variant="primary")
            outcome = gr.HTML(elem_id="outcome")
            edited = _picture("Edited", "edited")
    gallery.select(choose, None, [upload, text], api_visibility="private")
    upload.change(read, upload, [marked, found], api_name="read", **queued("relations"))
    upload.change(lambda: (None, ""), None, [edited, outcome], api_visibility="private")
    checks.click(check, [upload, text], outcome, api_name="check", **queued("relations"))
    triggers, inputs = [edits.click, text.submit], [upload, text, seed]
    gr.on(triggers, edit, inputs, [edited, outcome], api_name="edit", **queued("relations"))


def _picture(label: str, name: str) -> gr.Image:
    return gr.Image(
        label=label, elem_id=name, format="png", height=420, interactive=False, buttons=["download"]
    )


def _given(path: str | None) -> str:
    if path is None:
        raise InputError("Drop in a picture first, or click an example.")
    return path
