import math

import pytest
import torch

from wellposed.core.langevin import Step, annealed, langevin


def normals(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_summed_energies_sample_the_product_of_gaussians():
    def energy(x, _):
        return (x - 1) ** 2 / 2 + (x - 3) ** 2 / 2

    x = langevin(energy, torch.zeros(4000), [Step(0.01, math.sqrt(0.02))] * 400, normals(400, 4000))
    assert x.mean() == pytest.approx(2, abs=0.04)
    assert x.var() == pytest.approx(0.5, rel=0.07)


def test_annealing_finds_both_modes_in_proportion():
    def energy(x, level):
        modes = -((x - torch.tensor([-1.0, 1.0])) ** 2) / (2 * level**2) + torch.tensor([0.25, 0.75]).log()
        return -modes.logsumexp(1)

    noise = normals(61, 4000, 1)
    x = langevin(energy, 4 * noise[0], annealed(4, 0.01, 60, pull=0.3), noise[1:])
    assert (x.abs() - 1).abs().max() < 1e-3
    assert (x > 0).float().mean() == pytest.approx(0.75, abs=0.04)
