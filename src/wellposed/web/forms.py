"""What a visitor filled in. A refusal names the field as the page labels it."""

import secrets
from dataclasses import dataclass
from typing import Any

from wellposed.errors import InputError
from wellposed.language.parser import require_short

MOST_PICTURES = 64
LARGEST_SEED = 2**32
RANDOM_SEEDS = 1_000_000  # few enough digits to type again


class FieldError(InputError):
    """The page marks the field at fault, and moves to it."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True)
class Form:
    values: dict[str, Any]

    def text(self, field: str) -> str:
        value = self.values.get(field)
        text = "" if value is None else str(value)
        require_short(text)
        return text.strip().encode(errors="replace").decode()  # JSON can carry half of a surrogate pair

    def filled(self, field: str, label: str) -> str:
        if text := self.text(field):
            return text
        raise FieldError(field, f"Fill in “{label}” first.")

    def number(self, field: str, label: str, least: int, most: int) -> int:
        text = self.text(field)
        if not (text.isdecimal() and len(text) <= len(str(most)) and least <= int(text) <= most):
            raise FieldError(field, f"“{label}” must be a whole number from {least:,} to {most:,}.")
        return int(text)

    def count(self) -> int:
        return self.number("count", "Pictures", 1, MOST_PICTURES)

    def seed(self) -> int:
        """A new one, if the field is empty."""
        if not self.text("seed"):
            return secrets.randbelow(RANDOM_SEEDS)
        return self.number("seed", "Seed", 0, LARGEST_SEED)

    def choice[Item](self, field: str, items: dict[str, Item]) -> Item:
        """One of the things that the page offered, by its key."""
        key = self.text(field)
        if key not in items:
            raise InputError("That choice is not on offer, or no longer.")
        return items[key]
