"""`wellposed.serve`: runs the page on the loopback address."""

import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from wellposed.core.model import Model
from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.web.models import Models
from wellposed.web.routes import application
from wellposed.web.visits import Visits

HOST = "127.0.0.1"
PORTS = range(7860, 7960)


def serve(
    *models: Model | PathLike, port: int | None = None, device: str | None = None, **options: Any
) -> None:
    """Run the playground until Ctrl-C, and print its address.

    Args:
        *models: Each replaces the default of its kind: `clevr`, `orchard` or `photos`.
        port: By default it is the first free one from 7860.
        device: As in `load`.
        **options: Those of `load`, for Stable Diffusion.

    Example:
        wellposed.serve("rooms", port=8000)
    """
    with _interruptible(), playground(*models, port=port, device=device, **options) as address:
        print(address, flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(0.5)


@contextmanager
def _interruptible() -> Iterator[None]:
    """`kill` acts as Ctrl-C does, so that it too removes the uploads."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, before)
        yield


@contextmanager
def playground(
    *models: Model | PathLike, port: int | None = None, device: str | None = None, **options: Any
) -> Iterator[str]:
    """The running page's address. Every upload and result is deleted when the block ends."""
    with (
        _listen(port) as listener,
        tempfile.TemporaryDirectory(prefix="wellposed-", ignore_cleanup_errors=True) as folder,
        closing(Visits(Path(folder), Models.load(models, device, options))) as visits,
        _running(application(visits), listener),
    ):
        yield f"http://{HOST}:{listener.getsockname()[1]}/"


def _listen(port: int | None) -> socket.socket:
    if port is not None and not 0 < port < 65536:
        raise InputError(f"The port must be from 1 to 65535, not {port}.")
    for number in PORTS if port is None else [port]:
        with suppress(OSError):
            return socket.create_server((HOST, number))
    raise InputError(f"Port {port or PORTS[0]} is taken or not allowed. Give another --port.")


@contextmanager
def _running(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    """In a thread, so that it also runs where there is an event loop already, as in a notebook."""
    config = uvicorn.Config(
        app, ws="none", lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
