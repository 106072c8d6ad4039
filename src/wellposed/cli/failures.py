"""From an exception to the one message that the user gets."""

import re

from wellposed.errors import InputError, first_line

EXTRAS = {
    "data": ("mitsuba", "drjit"),
    "hub": ("huggingface_hub",),
    "heic": ("pillow_heif",),
    "web": ("starlette", "uvicorn"),
    "diffusion": ("diffusers", "matplotlib", "tokenizers"),
    "photos": ("timm",),
    "all": ("accelerate", "transformers"),  # several extras need these
}


def was_interrupted(error: BaseException | None) -> bool:
    """The renderer, and any half-done import, wrap Ctrl-C in errors of their own."""
    if error is None:
        return False
    return isinstance(error, KeyboardInterrupt) or was_interrupted(error.__cause__ or error.__context__)


def explain(error: BaseException) -> str | None:
    """The message for a failure that the user can mend. None for a fault of ours."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return _of_system(error)
    if isinstance(error, ModuleNotFoundError):
        return _of_missing_library(str(error.name).partition(".")[0])
    # PyTorch and the libraries written in Rust have no classes of their own for these.
    if isinstance(error, MemoryError) or re.search("out of memory|allocate memory", str(error)):
        return "There is not enough memory for this. Try less data, or a smaller model or batch."
    if "(os error" in str(error):
        return f"A file could not be read or written: {first_line(error)}."
    return None


def _of_system(error: OSError) -> str:
    path = error.filename2 or error.filename
    if path:
        return f"{path}: {error.strerror}."
    return f"{error.strerror}." if error.strerror else first_line(error)


def _of_missing_library(name: str) -> str | None:
    for extra, libraries in EXTRAS.items():
        if name in libraries:
            command = f'pip install ".[{extra}]"'
            return f'This needs the "{extra}" extra. In wellposed\'s source folder, run: {command}'
    return None
