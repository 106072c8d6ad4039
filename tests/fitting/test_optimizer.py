import torch

from wellposed.fitting.optimizer import orthogonalize


def test_orthogonalize_flattens_singular_values():
    matrix = torch.randn(60, 30, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalize(matrix * torch.linspace(0.3, 3, 30)))
    assert 0.5 < values.min() <= values.max() < 1.3
