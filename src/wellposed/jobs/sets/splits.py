"""How a set is divided into train, validation and test, and what only its test split may show."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

from wellposed.errors import InputError
from wellposed.io.datasets import SPLITS
from wellposed.language.description import Description, Thing
from wellposed.objects.casting import fits
from wellposed.objects.model import ObjectModel

SHARES = (80, 10, 10)
TEST = SPLITS[-1]


@dataclass(frozen=True)
class HeldOut:
    things: tuple[Thing, ...] = ()  # such as a red cube
    counts: tuple[int, ...] = ()  # of a caption's relations

    @classmethod
    def read(cls, items: Iterable[str | int], model: ObjectModel) -> Self:
        """Each item is like "red cube", "3 relations" or 3."""
        things = []
        counts = []
        for item in items:
            if number := re.fullmatch(r"\s*([0-9]{1,9})(\s+relations?)?\s*", str(item)):
                counts.append(int(number[1]))
            else:
                things.append(_thing(str(item), model))
        return cls(tuple(sorted({*things})), tuple(sorted({*counts})))

    def __bool__(self) -> bool:
        return bool(self.things or self.counts)

    def covers(self, kind: Thing) -> bool:
        return any(fits(kind, thing) for thing in self.things)

    def is_in(self, description: Description) -> bool:
        return len(description.facts) in self.counts or any(map(self.covers, description.objects))

    def to_json(self) -> list[Any]:
        return [*(dict(thing.values) for thing in self.things), *self.counts]


def _thing(text: str, model: ObjectModel) -> Thing:
    description = model.understand(text)
    things = description.objects
    if (
        len(things) != 1
        or description.facts
        or description.counts
        or things[0].excluded
        or not things[0].values
    ):
        raise InputError(
            f'--hold-out takes attributes of one object, such as "red cube", or a number of relations, '
            f'such as "3 relations". {text!r} is neither.'
        )
    if not any(fits(kind, things[0]) for kind in model.kinds):
        raise InputError(f"This model has not seen {model.vocabulary.noun_phrase(things[0])} to hold out.")
    return things[0]


def read_shares(splits: bool | str | Sequence[float]) -> tuple[float, ...]:
    """Of train, validation and test, from True, "80/10/10" or three numbers. Two leave out validation."""
    if isinstance(splits, bool):
        return SHARES if splits else ()
    try:
        shares = [
            float(share) for share in (re.split("[/,:]", splits) if isinstance(splits, str) else splits)
        ]
    except TypeError, ValueError:
        shares = []
    if len(shares) == 2:
        shares.insert(1, 0)
    if (
        len(shares) != 3
        or not all(0 <= share < math.inf for share in shares)
        or not (shares[0] and shares[2])
    ):
        raise InputError(
            f"--splits takes the shares of train, validation and test, such as 80/10/10, not {splits!r}. "
            "Only that of validation may be 0."
        )
    return tuple(shares)


def divide(total: int, shares: Sequence[float]) -> list[str]:
    """The split of each of `total` pictures, in the order of SPLITS. No split with a share stays empty."""
    wanted = {split: share for split, share in zip(SPLITS, shares) if share}
    if total < len(wanted):
        raise InputError(f"The splits {', '.join(wanted)} need {len(wanted)} pictures or more, not {total}.")
    splits: list[str] = []
    for number, (split, so_far) in enumerate(zip(wanted, accumulate(wanted.values())), 1):
        end = min(round(total * so_far / sum(wanted.values())), total - len(wanted) + number)
        splits += [split] * max(1, end - len(splits))
    return splits
