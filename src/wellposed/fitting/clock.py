"""Measures a stage in seconds, for a training that must fit a given time."""

import time

import torch

from wellposed.fitting.checkpoint import Run


class Clock:
    """Ends a run after so many seconds of training."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.gone = 0.0
        self._last: float | None = None

    def watch(self, run: Run) -> float:
        """Returns the seconds since the last call. The run's notes carry the time over a resume."""
        now = time.monotonic()
        before = float(run.notes.get("seconds", 0))
        self.gone = min(before + now - (self._last or now), self.seconds)
        self._last = now
        run.notes["seconds"] = torch.tensor(self.gone, dtype=torch.float64)
        run.stopped = self.gone == self.seconds
        return self.gone - before
