"""The measured timesteps, and the test of whether a rule took, against known answers."""

import numpy as np
import pytest
import tiny
import torch
from diffusers import DDPMScheduler, EDMEulerScheduler

import wellposed
from wellposed.diffusion.noise import Noising
from wellposed.diffusion.rules import evidence
from wellposed.diffusion.rules.objective import Objective
from wellposed.diffusion.rules.photos import read_photos
from wellposed.diffusion.rules.samples import Samples
from wellposed.diffusion.rules.timesteps import CENTRES, Timesteps
from wellposed.fitting.trainer import seeded


def samples_of(latents, **settings):
    photos = read_photos([np.zeros((8, 8, 3), np.uint8)] * len(latents), 8, 4)
    moments = {str(i): torch.stack([latent, 0 * latent])[None] for i, latent in enumerate(latents)}
    return Samples(photos, moments, wellposed.RuleSettings("x", "y", **settings), 1000)


def bump(levels):
    """Its mean over the schedule is 0.01 + 0.05 sqrt(2 pi), and it lies far from the first guess."""
    return 0.01 + torch.exp(-(((levels - 0.25) / 0.05) ** 2) / 2)


@pytest.mark.parametrize("settings", [{}, {"batch": 1}, {"batch": 3, "paired_noise": True}])
def test_the_draws_find_the_gradient_and_keep_its_expectation(settings):
    samples = samples_of(torch.zeros(2, 1, 1, 1), **settings)
    estimates = []
    with seeded("draws"):
        for step in range(1000):
            batch = samples.batch()
            levels = torch.tensor([(sample.time + 0.5) / 1000 for sample in batch])
            gradients = bump(levels) * torch.tensor([sample.weight for sample in batch])
            samples.observe(batch, gradients * 0.99**step)  # its overall size must not matter
            estimates.append(gradients.mean().item())
    assert np.mean(estimates) == pytest.approx(0.1353, abs=3 * np.std(estimates) / 1000**0.5)
    assert CENTRES[samples.measured.density().argmax()] == pytest.approx(0.25, abs=0.03)
    uniform_variance = bump(torch.linspace(0, 1, 1000)).var() / len(batch)
    assert np.var(estimates[200:]) < uniform_variance / 2


def test_sizes_that_say_nothing_leave_the_draws_alone():
    measured = Timesteps()
    before = measured.density()
    for size in (0, torch.inf, torch.nan):
        measured.observe(torch.tensor([0.5]), torch.ones(1), torch.tensor([size]))
    assert torch.equal(measured.density(), before) and before.mean() == pytest.approx(1)


def test_the_trainer_measures_each_samples_own_weighted_gradient(photos, tmp_path, monkeypatch):
    model = wellposed.DiffusionModel(tiny.pipeline("sdxl"))
    seen = []
    monkeypatch.setattr(Samples, "observe", lambda self, batch, sizes: seen.append((batch, sizes)))
    lesson = tiny.LESSON | {"steps": 1, "batch": 3}
    wellposed.learn_rule(photos, tmp_path / "rule.safetensors", model=model, micro_batch=2, **lesson)
    vectors = tuple(part.requires_grad_() for part in model.text.summarize("it hangs", 6))
    ((batch, sizes),) = seen
    for sample, size in zip(batch, sizes.tolist()):
        unweighted = type(sample)(**vars(sample) | {"weight": 1})
        gradient = torch.autograd.grad(Objective(model.pipeline, 3).losses([unweighted], [vectors]), vectors)
        assert sample.weight != 1
        assert size == pytest.approx(sample.weight * torch.cat(gradient, 1).norm().item() / 3, rel=1e-3)


class Gaussians:
    """The exact denoisers of N(0, 1) without the rule, and of N(shift, 1) with it."""

    def __init__(self, sampler, shift):
        self.noising = Noising(sampler)
        self.shift = shift

    def predict(self, batch, paths):
        latents = torch.stack([sample.latent for sample in batch])
        noise = torch.stack([sample.noise for sample in batch])
        times = torch.tensor([sample.time for sample in batch])
        signal = self.noising(1 + 0 * latents, 0 * noise, times).latents
        blur = self.noising(0 * latents, 1 + 0 * noise, times).latents
        noised = self.noising(latents, noise, times)
        answers = []
        for mean in (0, self.shift):
            surprise = (noised.latents - signal * mean) / (signal**2 + blur**2)
            answers.append(self.noising(mean + signal * surprise, blur * surprise, times).target)
        return answers, noised.target


@pytest.mark.parametrize(
    "sampler",
    [
        DDPMScheduler(),
        DDPMScheduler(beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction"),
        DDPMScheduler(prediction_type="sample"),
        DDPMScheduler(prediction_type="v_prediction", rescale_betas_zero_snr=True),
        EDMEulerScheduler(),
    ],
)
def test_the_pull_is_in_nats_whatever_the_model_predicts(sampler):
    """Down to equal signal and noise, 400 numbers of mean m give 400 x m x shift / 2."""
    with seeded("photos"):
        latents = torch.randn(3, 1, 20, 20)
    latents -= latents.mean((1, 2, 3), keepdim=True)

    def gathered(mean, shift):
        samples = samples_of(latents + mean, held_out=2)
        return evidence.gather(Gaussians(sampler, shift), samples, (), 32, lambda: None)

    towards = gathered(0.5, 0.5)
    assert towards.took and towards.pull == pytest.approx(50, abs=6)
    assert not gathered(0.5, -0.5).took  # it pulls the wrong way
    assert not gathered(0, 0.5).took  # the model already draws such photos
    assert not gathered(0.5, 0.001).took  # it changes next to nothing


def test_a_pull_must_stand_out_from_its_error():
    assert evidence.Evidence(9, 2, 256).took and not evidence.Evidence(9, 4, 256).took
