"""The `wellposed` command. Exit 0: done; 1: a check does not hold; 2: bad input."""

import os
import re
import sys
import warnings
from collections.abc import Sequence

from wellposed.cli.arguments import build_parser
from wellposed.errors import InputError, first_line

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
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    warnings.filterwarnings("ignore", module="PIL")  # a picture that is too large or damaged gets our message
    try:
        from wellposed.cli import commands

        return int(getattr(commands, options.command.replace("-", "_"))(options))
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("wellposed: interrupted.", file=sys.stderr)
        return 130
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"wellposed: {message}", file=sys.stderr)
        return 2


def explain(error: Exception) -> str | None:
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
