"""The `wellposed` command. Exit 0: done; 1: a check does not hold; 2: bad input."""

import os
import re
import sys
import warnings
from collections.abc import Sequence

from wellposed.cli.arguments import build_parser
from wellposed.errors import InputError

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
    except InputError as error:
        message = str(error)
    except OSError as error:
        path = error.filename2 or error.filename
        message = f"{path}: {error.strerror}." if path else str(error)
    except (MemoryError, RuntimeError) as error:  # PyTorch has no one class for it
        if isinstance(error, RuntimeError) and not re.search("out of memory|allocate memory", str(error)):
            raise
        message = "There is not enough memory for this. Try less data, or a smaller model or batch."
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get(str(error.name).partition(".")[0])) is None:
            raise
        message = (
            f'This needs the "{extra}" extra. In wellposed\'s source folder, run: pip install ".[{extra}]"'
        )
    print(f"wellposed: {message}", file=sys.stderr)
    return 2
