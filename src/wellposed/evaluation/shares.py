"""Outcomes as a fraction."""

from collections.abc import Iterable


def share(outcomes: Iterable[object]) -> float | None:
    """The share that is true, or None if there are no outcomes."""
    outcomes = [bool(outcome) for outcome in outcomes]
    return sum(outcomes) / len(outcomes) if outcomes else None
