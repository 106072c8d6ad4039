"""Adds up the rows of `score` into shares with confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from wellposed.jobs.measures import TASKS
from wellposed.jobs.scored import Scored

Z = 1.96  # for 95% confidence
MOST_KEPT = 200  # failures, for the report
VISOR_PICTURES = 4  # of each prompt
NOTE = "These are GenEval's and VISOR's rules on another detector, and do not compare with published scores."


@dataclass
class Share:
    right: int = 0
    n: int = 0

    def add(self, outcomes: Iterable[bool]) -> None:
        for outcome in outcomes:
            self.right += outcome
            self.n += 1

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's."""
        centre = (self.right + Z**2 / 2) / (self.n + Z**2)
        reach = Z * math.sqrt(self.right * (self.n - self.right) / self.n + Z**2 / 4) / (self.n + Z**2)
        return max(0.0, centre - reach), min(1.0, centre + reach)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.right / self.n:.1%} of {self.n:,} ({low:.1%} to {high:.1%})"


class Summary:
    """The shares that `score` reports. Give it `rows` at once, or one at a time with `add`.

    Example:
        print(wellposed.Summary(wellposed.score("outputs")).to_json()["all"])
    """

    def __init__(self, rows: Iterable[Scored] = ()) -> None:
        self.unscored = 0
        self.failures: list[Scored] = []
        self._shares: dict[str, Share] = defaultdict(Share)
        self._unfinished: dict[str, list[bool]] = {}  # the outcomes of prompts with too few pictures so far
        for row in rows:
            self.add(row)

    def add(self, row: Scored) -> None:
        if not row.holds and len(self.failures) < MOST_KEPT:
            self.failures.append(row)
        if row.holds is None:
            self.unscored += 1
            return
        self._shares["all/holds"].add([row.holds])
        for name, outcomes in row.outcomes.items():
            self._shares[name].add(outcomes)
        if "visor/right" in row.outcomes:
            self._add_visor(row)

    def _add_visor(self, row: Scored) -> None:
        right = row.outcomes["visor/right"]
        if all(row.outcomes["visor/present"]):
            self._shares["visor/right_if_present"].add(right)
        run = self._unfinished.pop(row.text, []) + right
        if len(run) < VISOR_PICTURES:
            self._unfinished[row.text] = run
            return
        for least in range(1, VISOR_PICTURES + 1):
            self._shares[f"visor/visor_{least}"].add([sum(run) >= least])

    def groups(self) -> dict[str, dict[str, Share]]:
        """The shares under "all", "relation", "geneval" and "visor". A group with none is left out."""
        groups: dict[str, dict[str, Share]] = {"all": {}, "relation": {}, "geneval": {}, "visor": {}}
        for name, share in sorted(self._shares.items()):
            group, _, own = name.partition("/")
            groups[group][own] = share
        return {group: shares for group, shares in groups.items() if shares}

    @property
    def geneval_overall(self) -> float | None:
        """The mean of the six tasks' shares, if all six were seen."""
        tasks = self.groups().get("geneval", {})
        return fmean(share.right / share.n for share in tasks.values()) if len(tasks) == len(TASKS) else None

    def to_json(self) -> dict[str, Any]:
        groups = {
            group: {
                name: {"share": s.right / s.n, "n": s.n, "interval": s.interval} for name, s in shares.items()
            }
            for group, shares in self.groups().items()
        }
        return {**groups, "geneval_overall": self.geneval_overall, "unscored": self.unscored, "note": NOTE}

    def lines(self) -> list[tuple[str, str]]:
        """Each figure's name, and the figure in words."""
        titles = {"all": "Text", "relation": "Relation", "geneval": "GenEval", "visor": "VISOR"}
        lines = []
        for group, shares in self.groups().items():
            lines += [(f"{titles[group]} {name}", str(share)) for name, share in shares.items()]
            if group == "geneval" and self.geneval_overall is not None:
                lines.append(("GenEval overall", f"{self.geneval_overall:.1%}"))
        if self.unscored:
            lines.append(("Not scored", f"{self.unscored:,}"))
        return lines

    def text(self) -> str:
        rows = (f"{name:26}{figure}" for name, figure in self.lines())
        return "\n".join([*rows, f"Brackets hold 95% confidence intervals. {NOTE}"])
