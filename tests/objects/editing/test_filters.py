import torch

from wellposed.objects.editing import filters


def test_fill_continues_a_slope():
    slope = torch.linspace(0, 1, 64).expand(1, 48, 64)
    known = torch.ones(48, 64)
    known[15:30, 20:40] = 0
    assert (filters.fill(slope * known, known) - slope).abs().max() < 0.02
