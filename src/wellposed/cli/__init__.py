"""The `wellposed` command. Exit 0: done; 1: a check does not hold; 2: bad input."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from wellposed.cli.failures import explain, was_interrupted
from wellposed.cli.output import complain
from wellposed.cli.parser import build_parser

# These libraries' notices are for programmers, and a bar that lasts under a second tells nothing.
QUIET = {"DIFFUSERS_VERBOSITY": "error", "TRANSFORMERS_VERBOSITY": "error", "TQDM_DELAY": "1"}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours, and full collections would sweep the libraries' objects in vain
        gc.set_threshold(5000, 10, 1000)
        atexit.register(_skip_last_collection)
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    warnings.filterwarnings("ignore", module="PIL")  # a picture that is too large or damaged gets our message
    try:
        options = build_parser().parse_args(argv)
        return int(options.run(options) or 0)
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Exception, KeyboardInterrupt) as error:
        if was_interrupted(error):
            complain("interrupted.")
            return 130
        message = explain(error)
        if message is None:
            raise
        complain(message)
        return 2


def _skip_last_collection() -> None:
    # Triton, which PyTorch's optimizers import, would report whatever is not collected as a leak.
    if "triton" not in sys.modules:
        gc.freeze()
