"""What the command would print beside a result, in words that fit the page."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("wellposed")

# Advice about these has a counterpart on the page. Advice about any other flag, or about code, is dropped.
COUNTERPARTS = {
    "--model photos": "the model “Photographs”",
    "--model clevr": "the model “Objects”",
    "with --rule": "on the tab “Rules”",
    "--precision float32": "starting the playground in float32",
    "--steer": "“Relations to steer”",
}
# Quotations are the visitor's own words, so each is taken whole and left alone.
QUOTATION = r'"[^"]*"'
SENTENCE = re.compile(rf"(?:{QUOTATION}|.)+?(?:[.?](?: +|$)|$)", re.DOTALL)
FLAG = re.compile(rf"{QUOTATION}|((?:{'|'.join(COUNTERPARTS)})\b|(?<= )--[a-z]|`)")


def for_visitor(message: str) -> str:
    """A message of the library's, without its advice about flags and code, which the page does not have."""
    cause, *advice = SENTENCE.findall(message) or [""]
    kept = [sentence for sentence in advice if {*FLAG.findall(sentence)} <= {"", *COUNTERPARTS}]
    return FLAG.sub(lambda found: COUNTERPARTS.get(found[1], found[0]), "".join([cause, *kept])).strip()


class _OwnWarnings(logging.Handler):
    def __init__(self, tell: Callable[[str], object]) -> None:
        super().__init__(logging.WARNING)
        self.thread = threading.get_ident()
        self.tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.tell(record.getMessage())


@contextmanager
def overhearing(tell: Callable[[str], object]) -> Iterator[None]:
    """Pass on the library's warnings from this thread. Other threads work for other visitors."""
    handler = _OwnWarnings(tell)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
