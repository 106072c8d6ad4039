"""What `core.retrying` calls to draw and check Stable Diffusion's pictures, and how each retry differs."""

from dataclasses import replace
from typing import Any

from PIL import Image

from wellposed.core.model import working
from wellposed.core.retrying import Request
from wellposed.diffusion.checking import Checking
from wellposed.diffusion.pipelines import Pipeline
from wellposed.diffusion.results import Drawn
from wellposed.diffusion.sampling import Sampling, Try
from wellposed.diffusion.steering.callback import MOST_STRENGTH
from wellposed.language.wording import open_vocabulary

GROWTH = 1.5  # of the strength, after a picture whose things were all there but misplaced


class Trying:
    """A `Draw` for one call of `generate` or `edit`. `inputs` are for the kind of pipeline."""

    def __init__(
        self, pipeline: Pipeline, sampling: Sampling, checking: Checking, boost: float = 1.0, **inputs: Any
    ) -> None:
        self.pipeline = pipeline
        self.sampling = sampling
        self.checking = checking
        self.boost = boost
        self.inputs = inputs
        self._next: dict[int, Try] = {}  # by seed, as are the first pictures
        self._firsts: dict[int, Image.Image] = {}

    def __call__(self, requests: list[Request], attempt: int) -> list[Drawn]:
        tries = [self._next[request.seed] if attempt else self._first(request) for request in requests]
        with working(self.pipeline._execution_device):
            pictures = self.sampling.draw(self.pipeline, tries, **self.inputs)
            wordings = [self.sampling.prepare(each.description).plan.wording for each in tries]
        if self.sampling.check and self.sampling.steering:
            pictures = [self.checking.checked(*pair) for pair in zip(pictures, wordings)]
        self._next = {
            each.seed: _following(each, drawn, len(wording.one_by_one()[0].facts))
            for each, drawn, wording in zip(tries, pictures, wordings)
            if not drawn.ok
        }
        if not attempt:
            self._firsts = {drawn.seed: drawn.image for drawn in pictures}
            return pictures
        return [replace(drawn, first=self._firsts[drawn.seed]) for drawn in pictures]

    def _first(self, request: Request) -> Try:
        text = request.text if isinstance(request.text, str) else open_vocabulary().text(request.text)
        return Try(text, request.seed, boost=self.boost)


def _following(last: Try, drawn: Drawn, facts: int) -> Try:
    """Every retry has a new noise. More strength mends a wrong place, but not a missing or spare thing."""
    relations = drawn.check.verdicts[:facts]  # counts come after them
    is_whole = not any(verdict.missing for verdict in relations)
    is_misplaced = drawn.checked and is_whole and not all(verdict.holds for verdict in relations)
    if is_misplaced and GROWTH * drawn.strength <= MOST_STRENGTH:
        return last._replace(noise=last.noise + 1, boost=GROWTH * last.boost)
    return last._replace(noise=last.noise + 1)
