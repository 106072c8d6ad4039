"""The `wellposed` command. Exit 0: done; 1: a check does not hold; 2: bad input."""

import atexit
import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from wellposed.cli.arguments import build_parser
from wellposed.errors import InputError, first_line

MODULES = {
    "generate": "drawing_commands",
    "edit": "drawing_commands",
    "data": "data_commands",
    "rule": "rule_commands",
}
EXTRAS = {
    "mitsuba": "data",
    "drjit": "data",
    "scipy": "data",
    "huggingface_hub": "hub",
    "pillow_heif": "heic",
    **dict.fromkeys(["gradio", "starlette"], "web"),
    **dict.fromkeys(["accelerate", "transformers"], "all"),  # two extras need these
    **dict.fromkeys(["diffusers", "matplotlib", "tokenizers"], "diffusion"),
}
# These libraries' notices are for programmers, and a bar that lasts under a second tells nothing.
QUIET = {"DIFFUSERS_VERBOSITY": "error", "TRANSFORMERS_VERBOSITY": "error", "TQDM_DELAY": "1"}


def main(argv: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(argv)
    if argv is None:  # the process is ours, and full collections would sweep the libraries' objects in vain
        gc.set_threshold(5000, 10, 1000)
        atexit.register(gc.freeze)
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    warnings.filterwarnings("ignore", module="PIL")  # a picture that is too large or damaged gets our message
    try:
        module = import_module(f"wellposed.cli.{MODULES.get(options.command, 'commands')}")
        return int(getattr(module, getattr(options, "action", options.command).replace("-", "_"))(options))
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Exception, KeyboardInterrupt) as error:
        if _was_interrupted(error):
            print("wellposed: interrupted.", file=sys.stderr)
            return 130
        if (message := explain(error)) is None:
            raise
        print(f"wellposed: {message}", file=sys.stderr)
        return 2


def _was_interrupted(error: BaseException | None) -> bool:
    """The renderer, and any half-done import, wrap Ctrl-C in errors of their own."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _was_interrupted(error.__cause__ or error.__context__)
    )


def explain(error: BaseException) -> str | None:
    """The one message for a failure that the user can mend. None for a fault of ours."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        path, reason = error.filename2 or error.filename, error.strerror
        return f"{path}: {reason}." if path else f"{reason}." if reason else first_line(error)
    if isinstance(error, ModuleNotFoundError):
        extra = EXTRAS.get(str(error.name).partition(".")[0])
        how = f'In wellposed\'s source folder, run: pip install ".[{extra}]"'
        return extra and f'This needs the "{extra}" extra. {how}'
    # PyTorch and the libraries written in Rust have no classes of their own for these.
    if isinstance(error, MemoryError) or re.search("out of memory|allocate memory", str(error)):
        return "There is not enough memory for this. Try less data, or a smaller model or batch."
    return f"A file could not be read or written: {first_line(error)}." if "(os error" in str(error) else None
