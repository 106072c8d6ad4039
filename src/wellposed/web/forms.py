"""Controls that several tabs have."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from wellposed.web import views
from wellposed.web.visits import Visits, queued

MOST_PICTURES = 64


def seed_box() -> gr.Number:
    return gr.Number(0, label="Seed", precision=0, minimum=0, maximum=2**32)


def count_and_seed(pictures: int) -> list[Any]:
    with gr.Row():
        return [gr.Slider(1, MOST_PICTURES, pictures, step=1, label="Pictures", scale=3), seed_box()]


def prompt_form(
    verb: str,
    draw: Callable[[str, int, int], str],
    visits: Visits,
    model: str,
    hint: str,
    samples: list[str],
    pictures: int,
) -> None:
    """A description, examples that run at a click, and the HTML that `draw` makes of them."""

    def answer(text: str | None, count: int, seed: int | None) -> str:
        with visits.turn(model) as messages:
            return draw(text or "", int(count), seed or 0) + messages.html
        return messages.html

    with gr.Row():
        with gr.Column(scale=2):
            text = gr.Textbox(label="Description", max_lines=4)
            inputs = [text, *count_and_seed(pictures)]
            button = gr.Button(verb, variant="primary")
            chosen = gr.Dataset(components=[text], samples=[[sample] for sample in samples], label="Examples")
            gr.HTML(views.note(hint))
        with gr.Column(scale=3):
            shown = gr.HTML(elem_id=verb.lower(), min_height=200)
    gr.on([button.click, text.submit], answer, inputs, shown, api_name=verb.lower(), **queued(model))
    filled = chosen.click(lambda row: row[0], chosen, text, api_visibility="private")
    filled.then(answer, inputs, shown, api_visibility="private", **queued(model))
