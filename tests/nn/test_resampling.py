import math

import torch

from wellposed.nn.resampling import cut, paste, pixel_centres


def test_cut_and_paste_are_exact_on_the_pixel_grid():
    picture = torch.randn(1, 3, 20, 30, generator=torch.Generator().manual_seed(0))
    box = torch.tensor([[14.0, 9.0, math.log(2)]])
    crop = cut(picture, box, 2.0, 8)
    torch.testing.assert_close(crop, picture[:, :, 5:13, 10:18])
    expected = torch.zeros_like(picture)
    expected[:, :, 5:13, 10:18] = crop
    torch.testing.assert_close(
        paste(crop, box, 2.0, *(pixel_centres(n, 1, "cpu") for n in (20, 30))), expected
    )
