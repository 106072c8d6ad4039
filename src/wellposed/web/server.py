"""`wellposed.serve`: builds the page, and runs it on the loopback address."""

import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from wellposed.core.model import Model
from wellposed.core.relation_model import RelationModel
from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.locating import is_pipeline, locate
from wellposed.models import load_relations
from wellposed.web import views
from wellposed.web.guard import Guard
from wellposed.web.tabs import edit, generate, learn, steer
from wellposed.web.visits import Visits

LARGEST_FILE = "100mb"
MOST_WAITING = 64
KEPT_SECONDS = 24 * 3600


def serve(
    *models: Model | PathLike, port: int | None = None, device: str | None = None, **options: Any
) -> None:
    """Run the playground until Ctrl-C, with a relation model and a Stable Diffusion one.

    They are `clevr` and `orchard` unless given. `options` are `load`'s, for Stable Diffusion.
    """
    with playground(*models, port=port, device=device, **options) as address, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():  # so that `kill` also removes the uploads
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(address, flush=True)
        while True:
            threading.Event().wait(1)


@contextmanager
def playground(
    *models: Model | PathLike, port: int | None = None, device: str | None = None, **options: Any
) -> Iterator[str]:
    """The running page's address. Every upload and result is deleted when the block ends."""
    if port is not None and not 0 < port < 65536:
        raise InputError(f"The port must be from 1 to 65535, not {port}.")
    pipelines: list[Any] = [model for model in models if _is_diffusion(model)]
    others = [model for model in models if model not in pipelines]
    if len(pipelines) > 1 or len(others) > 1:
        raise InputError("The page takes one relation model and one Stable Diffusion model.")
    relations = load_relations(others[0] if others else "clevr", device)
    diffusion = load_diffusion(pipelines[0] if pipelines else "orchard", device=device, **options)
    with _private_folder() as root:
        page = _page(relations, diffusion, Visits(root))
        address = _launch(page, port)
        try:
            yield address
        finally:
            page.close(verbose=False)


def _launch(page: gr.Blocks, port: int | None) -> str:
    try:
        _, address, _ = page.queue(max_size=MOST_WAITING).launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            inline=False,
            quiet=True,
            prevent_thread_lock=True,
            ssr_mode=False,
            run_history=False,
            enable_monitoring=False,
            footer_links=[],
            max_file_size=LARGEST_FILE,
            app_kwargs={"middleware": [Middleware(Guard)]},
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            css=views.STYLE,
        )
    except OSError:
        raise InputError(f"Port {port or 7860} is taken or not allowed. Give another --port.") from None
    return address


def _is_diffusion(model: Model | PathLike) -> bool:
    if isinstance(model, Model):
        return isinstance(model, DiffusionModel)
    return is_pipeline(locate(model)[0])


@contextmanager
def _private_folder() -> Iterator[Path]:
    """A temporary folder, which is the only one that Gradio serves.

    Gradio also serves the folders that its variables name, so those that the user has set are put aside.
    """
    with tempfile.TemporaryDirectory(prefix="wellposed-") as folder:
        root = Path(folder).resolve()
        theirs = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("GRADIO_")}
        ours = {
            "GRADIO_TEMP_DIR": str(root / "served"),
            "GRADIO_EXAMPLES_CACHE": str(root / "served"),
            "GRADIO_ANALYTICS_ENABLED": "False",
        }
        os.environ.update(ours)
        try:
            yield root
        finally:
            for name in ours:
                os.environ.pop(name, None)
            os.environ.update(theirs)


def _page(relations: RelationModel, diffusion: DiffusionModel, visits: Visits) -> gr.Blocks:
    with gr.Blocks(title="wellposed", analytics_enabled=False, delete_cache=(3600, KEPT_SECONDS)) as page:
        gr.Markdown("# wellposed\nPictures whose arrangements are right.")
        with gr.Tab("Generate"):
            generate.build(relations, visits)
        with gr.Tab("Read and edit"):
            edit.build(relations, visits)
        with gr.Tab("Steer"):
            steer.build(diffusion, visits)
        with gr.Tab("Learn a rule"):
            learn.build(diffusion, visits)
        page.unload(visits.end)
    return page
