"""Watches a rule as it learns: the held-out loss, previews, the plot, and the reasons to stop."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor
lazy from matplotlib.figure import Figure

from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.rule import Rule
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.errors import Diverged
from wellposed.fitting.checkpoint import Run
from wellposed.fitting.cluster import Cluster
from wellposed.io.files import atomic, write_text
from wellposed.io.images import grid, write_png

REVIEWS = 20  # in a run of the model's usual length
MOVED_BY = 20  # steps
LEAST_MOVE = 1e-4  # of a vector's length


class Reviewer:
    """What it has seen is in the run's notes, and so in the checkpoint."""

    def __init__(
        self,
        model: DiffusionModel,
        settings: RuleSettings,
        folder: Path,
        cluster: Cluster,
        score: Callable[[], float],
        previews: int | None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.folder = folder
        self.cluster = cluster
        self.score = score
        self.steps = settings.steps or 0
        self.interval = max(1, model.preset.rule_steps // REVIEWS)
        if previews is None:  # on a real model, one costs as much as 25 steps
            previews = 4 if model.is_small else min(4, self.steps // 250)
        previews = min(previews, self.steps)
        self.previews: set[int] = set()  # the steps that have one
        if previews > 0:
            self.previews = {self.steps * index // previews for index in range(previews + 1)}

    def __call__(self, run: Run) -> None:
        if run.step == 0:
            run.notes |= {"start": _joined(run), "reviews": torch.zeros(0, 2, dtype=torch.float64)}
        elif run.step == min(MOVED_BY, self.steps):
            self._require_movement(run)
        if run.step % self.interval == 0 or run.step == self.steps:
            self._review(run)
        if run.step in self.previews or (run.stopped and self.previews):
            self.cluster.once(lambda: self._preview(run))

    def _preview(self, run: Run) -> None:
        vectors = tuple(part.detach() for part in run.module.parameters())
        rule = Rule("rule", vectors, {"step": run.step})
        text = f"a photo of {self.settings.scene}"
        drawn = self.model.generate(text, 4, seed=self.settings.seed, rules=rule, steering=0)
        caption = f"step {run.step}"
        if any(picture.flagged for picture in drawn):
            caption += "; black: flagged by the safety checker"
        sheet = grid([(caption, [picture.image for picture in drawn])])
        write_png(self.folder / f"preview-{run.step:05}.png", sheet)

    def _require_movement(self, run: Run) -> None:
        start = run.notes["start"]
        still = int(((_joined(run) - start).norm(dim=1) <= LEAST_MOVE * start.norm(dim=1)).sum())
        if still:
            states = [run.solvers[0].state[part] for part in run.module.parameters()]
            cause = (
                f"The rate, {self.settings.rate:g}, is too low."
                if all(state and state["exp_avg_sq"].any(1).all() for state in states)
                else "No gradient reaches them: the model ignores its text, or needs --precision float32."
            )
            raise Diverged(f"{still} of {len(start)} vectors did not move in {run.step} steps. {cause}")

    def _review(self, run: Run) -> None:
        loss = torch.tensor([[run.step, self.score()]], dtype=torch.float64)
        if not loss.isfinite().all():
            raise Diverged(f"Training stopped at step {run.step}: the loss is not finite.")
        reviews = torch.cat([run.notes["reviews"], loss])
        run.notes["reviews"] = reviews
        if self.settings.patience:
            losses = reviews[1:, 1]  # the start is never kept as the best
            since_best = len(losses) - 1 - int(losses.argmin()) if run.step else 0
            if since_best == 0:
                run.notes["best"] = _joined(run)
            run.stopped = since_best >= self.settings.patience
        # Plotting takes longer than a small model's steps between two reviews.
        is_due = not self.model.is_small or run.stopped or run.step in {*self.previews, self.steps}
        if self.cluster.leads and is_due:
            self._plot(run.losses, reviews.tolist())

    def _plot(self, losses: list[float], reviews: list[list[float]]) -> None:
        steps = [int(step) for step, _ in reviews]
        scores = [score for _, score in reviews]
        means = [sum(losses[begin:end]) / (end - begin) for begin, end in pairwise(steps)]
        name = "held_out" if self.settings.held_out else "fixed_draws"
        rows = [f"{step},{mean},{score}\n" for step, mean, score in zip(steps, ["", *means], scores)]
        write_text(self.folder / "loss.csv", f"step,training,{name}\n" + "".join(rows))
        figure = Figure(figsize=(6, 4.5))
        upper, lower = figure.subplots(2, sharex=True)
        upper.plot(steps[1:], means, "o-")
        upper.set(ylabel="training loss")
        lower.plot(steps, scores, "o-", color="tab:orange")
        lower.set(ylabel=f"{name.replace('_', '-')} loss", xlabel="step")
        figure.subplots_adjust(left=0.17)
        with atomic(self.folder / "loss.png") as partial:
            figure.savefig(partial)


def _joined(run: Run) -> Tensor:
    """(n, the encoders' widths together)."""
    return torch.cat([part.detach().cpu() for part in run.module.parameters()], 1)
