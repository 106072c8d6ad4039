from itertools import count
from types import SimpleNamespace

import pytest
import torch

from wellposed.fitting.checkpoint import Run
from wellposed.fitting.clock import Clock
from wellposed.fitting.trainer import Stage, Trainer


def tick(monkeypatch, times):
    monkeypatch.setattr("wellposed.fitting.clock.time", SimpleNamespace(monotonic=lambda: next(times)))


def test_a_clock_carries_its_time_over_a_resume(monkeypatch):
    tick(monkeypatch, iter([100, 104, 500, 503, 510]))
    run = Run(torch.nn.Linear(1, 1), [], scaled=False)
    first = Clock(10)
    assert [first.watch(run), first.watch(run)] == [0, 4]
    resumed = Clock(10)
    assert [resumed.watch(run), resumed.watch(run)] == [0, 3]
    assert (resumed.gone, run.stopped) == (7, False)
    resumed.watch(run)
    assert run.stopped


def test_stages_share_the_minutes_by_their_costs_and_the_rate_follows_the_time(monkeypatch, tmp_path):
    tick(monkeypatch, count(1))  # a step takes a second
    stages = [Stage("short", 5, 0.1, cost=2), Stage("long", 50, 0.1)]
    trainer = Trainer(tmp_path, stages, seed=0, minutes=1)
    layer = torch.nn.Linear(1, 1)
    runs = [trainer.fit(stage.name, layer, lambda: layer.weight.square().sum()) for stage in stages]
    assert [run.step for run in runs] == [10, 50]
    assert runs[0].solvers[0].param_groups[0]["lr"] == pytest.approx(0.1 / 7)
