"""Whether a rule took: does it pull the model towards photos that it was not learned from?

A held-out photo is noised, and the model predicts the noise twice, with the rule's clause and without it.
The pull is the product of the rule's change to the prediction with the plain prediction's error. Its
expectation is zero for any vectors if the plain model already draws such photos, and for any photos if the
vectors change nothing. The loss itself will not do: the negative path lets a rule overshoot, so that one
that works often has a higher held-out loss than no rule.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from wellposed.diffusion.noise import Noising
from wellposed.diffusion.rules.objective import Objective, Sample, micro_batches, prompt_with
from wellposed.diffusion.rules.samples import Samples
from wellposed.diffusion.text import Vectors
from wellposed.errors import Diverged
from wellposed.fitting.trainer import seeded

# In nats for each photo. What a rule picks up in passing, such as the number of things, pulls by less.
LEAST_PULL = 2.0
SURE = 3  # standard errors
ROUND = 32  # draws
MOST_ROUNDS = 24


@dataclass(frozen=True)
class Evidence:
    pull: float
    error: float  # its standard error over the draws, for these photos
    draws: int

    @property
    def took(self) -> bool:
        return self.pull >= max(LEAST_PULL, SURE * self.error)

    @property
    def is_clear(self) -> bool:
        return abs(self.pull - LEAST_PULL) > SURE * self.error

    def to_json(self) -> dict[str, object]:
        return {"took": self.took, "pull": self.pull, "pull_error": self.error, "pull_draws": self.draws}


def gather(
    objective: Objective,
    samples: Samples,
    vectors: Vectors,
    at_once: int,
    pause: Callable[[], None],
) -> Evidence:
    """Draws until the answer is clear. `pause` is called before each micro-batch."""
    nats = nats_for_each_error(objective.noising)
    pulls: list[float] = []
    for number in range(MOST_ROUNDS):
        with seeded(samples.settings.seed, "evidence", number):
            draws = list(_draws(samples, nats, number))
        for batch in micro_batches(draws, at_once):
            pause()
            pulls += _pulls(objective, batch, vectors).tolist()
        values = torch.tensor(pulls)
        if not values.isfinite().all():
            raise Diverged("The model's prediction for a held-out photo is not finite.")
        evidence = Evidence(values.mean().item(), values.std().item() / len(pulls) ** 0.5, len(pulls))
        if evidence.is_clear:
            break
    return evidence


def nats_for_each_error(noising: Noising) -> Tensor:
    """At each timestep, what a unit of squared error costs in log-likelihood (Kingma et al., 2021, Eq. 13).

    It is zero where the signal is stronger than the noise. Only texture is left to decide there.
    """
    times = torch.arange(noising.steps)
    ones = torch.ones(noising.steps, 1, 1, 1, dtype=torch.float64)
    # The UNet's input and its target are both linear in the latents and the noise.
    of_latents = noising(ones, 0 * ones, times)
    of_noise = noising(0 * ones, ones, times)
    ratio = (of_latents.latents / of_noise.latents).flatten()  # of the signal to the noise, in amplitude
    target_for_latents = of_latents.target.flatten() - ratio * of_noise.target.flatten()  # at a fixed input
    falls = ratio[:-1].square() - ratio[1:].square()
    nats = torch.cat([torch.zeros(1), falls / (2 * target_for_latents[1:].square())])
    return nats.where(ratio < 1, 0).nan_to_num(posinf=0).float()


def _draws(samples: Samples, nats: Tensor, number: int) -> Iterator[Sample]:
    """One from each of ROUND equal stretches of the timesteps that count."""
    times = nats.nonzero().flatten()
    for index in range(ROUND):
        time = int(times[int((index + torch.rand(()).item()) * len(times) / ROUND)])
        photo = samples.held_out[(number * (ROUND + 1) + index) % len(samples.held_out)]
        yield replace(samples.at_time(photo, time), weight=len(times) * nats[time].item())


@torch.no_grad()
def _pulls(objective: Objective, batch: list[Sample], vectors: Vectors) -> Tensor:
    without = [[sample.context[0].rstrip() + sample.context[1]] for sample in batch]
    within = [prompt_with(vectors, sample.context) for sample in batch]
    (plain, ruled), target = objective.predict(batch, [without, within])
    products = ((ruled - plain) * (target - plain)).sum((1, 2, 3)).cpu()
    # Twice the product is the fall in the squared error, to first order in the rule's change.
    return 2 * products * torch.tensor([sample.weight for sample in batch])
