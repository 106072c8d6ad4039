"""Draw, check, and try again: the one loop behind every model's `generate` and `edit`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

from wellposed.core.results import Result
from wellposed.errors import InputError, about
from wellposed.language.description import Description

MOST_PICTURES = 1_000_000
RETRIES = 3

type Text = str | Description


class Request(NamedTuple):
    seed: int
    text: Text


type Draw[R: Result] = Callable[[list[Request], int], Sequence[R]]
"""Makes and checks one picture for each request. It is told the number of the try, from 0."""


def require_counts(seed: int, retries: int) -> None:
    if seed < 0 or retries < 0:
        raise InputError("The seed and the number of retries must be 0 or more.")


def until_right[R: Result](draw: Draw[R], requests: Sequence[Request], retries: int) -> list[R]:
    """For each request, the first picture that passes its check, or else the one of lowest energy."""
    best: dict[int, R] = {}
    pending = list(range(len(requests)))
    for attempt in range(retries + 1):
        results = draw([requests[index] for index in pending], attempt)
        for index, result in zip(pending, results, strict=True):
            earlier = best.get(index)
            if earlier is not None and not result.ok and earlier.check.energy <= result.check.energy:
                result = earlier
            best[index] = replace(result, tries=attempt + 1)
        pending = [index for index in pending if not best[index].ok]
        if not pending:
            break
    return [best[index] for index in range(len(requests))]


def draw_each[R: Result](
    draw: Draw[R],
    descriptions: Text | Sequence[Text],
    n: int,
    *,
    seed: int,
    retries: int,
    at_once: int,
    require: Callable[[Text], object],
) -> Iterator[R]:
    """`n` pictures of each description, as they come. `require` may refuse each before any is drawn."""
    texts = [descriptions] if isinstance(descriptions, str | Description) else descriptions
    if n < 1 or n * len(texts) > MOST_PICTURES:
        raise InputError(f"Ask for 1 to {MOST_PICTURES:,} pictures, not {n * len(texts):,}.")
    require_counts(seed, retries)
    for text in dict.fromkeys(texts):
        with about(text):
            require(text)
    repeated = (text for text in texts for _ in range(n))
    requests = (Request(number, text) for number, text in enumerate(repeated, seed))
    batches = batched(requests, at_once)
    return (result for batch in batches for result in until_right(draw, batch, retries))
