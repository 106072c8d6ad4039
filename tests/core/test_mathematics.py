import math

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

from wellposed.core.langevin import Step, annealed, langevin
from wellposed.evaluation.relations.frechet import frechet_distance
from wellposed.fitting.optimizer import orthogonalize
from wellposed.nn.resampling import cut, paste, pixel_centres
from wellposed.objects import painter
from wellposed.objects.editing import filters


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


def test_frechet_distance_matches_the_matrix_root():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(300, 5)), rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)) + 1
    first, second = np.cov(a.T), np.cov(b.T)
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(
        first + second - 2 * sqrtm(first @ second).real
    )
    assert frechet_distance(a, b) == pytest.approx(expected)


def test_orthogonalize_flattens_singular_values():
    values = torch.linalg.svdvals(orthogonalize(normals(60, 30) * torch.linspace(0.3, 3, 30)))
    assert 0.5 < values.min() <= values.max() < 1.3


def test_cut_and_paste_are_exact_on_the_pixel_grid():
    picture, box = normals(1, 3, 20, 30), torch.tensor([[14.0, 9.0, math.log(2)]])
    crop = cut(picture, box, 2.0, 8)
    torch.testing.assert_close(crop, picture[:, :, 5:13, 10:18])
    expected = torch.zeros_like(picture)
    expected[:, :, 5:13, 10:18] = crop
    torch.testing.assert_close(
        paste(crop, box, 2.0, *(pixel_centres(n, 1, "cpu") for n in (20, 30))), expected
    )


def test_blending_is_the_over_operator():
    alpha, color = torch.tensor([0.5, 0.8]).view(2, 1, 1), torch.eye(3)[:2].view(2, 3, 1, 1)
    share = painter.visibility(alpha, painter.in_front(torch.tensor([1.0, 2.0])))
    pixel = painter.blend(torch.ones(3, 1, 1), color, share, torch.full((2, 1, 1), math.log(2)))
    assert pixel.flatten().tolist() == pytest.approx([0.1 + 0.025, 0.8 + 0.025, 0.025], abs=1e-3)


def test_fill_continues_a_slope():
    slope, known = torch.linspace(0, 1, 64).expand(1, 48, 64), torch.ones(48, 64)
    known[15:30, 20:40] = 0
    assert (filters.fill(slope * known, known) - slope).abs().max() < 0.02
