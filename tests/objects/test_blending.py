import math

import pytest
import torch

from wellposed.objects import painter


def test_blending_is_the_over_operator():
    alpha = torch.tensor([0.5, 0.8]).view(2, 1, 1)
    color = torch.eye(3)[:2].view(2, 3, 1, 1)
    share = painter.visibility(alpha, painter.in_front(torch.tensor([1.0, 2.0])))
    pixel = painter.blend(torch.ones(3, 1, 1), color, share, torch.full((2, 1, 1), math.log(2)))
    assert pixel.flatten().tolist() == pytest.approx([0.1 + 0.025, 0.8 + 0.025, 0.025], abs=1e-3)
