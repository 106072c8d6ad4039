"""Group norm, a scale and a shift, and swish, with a quick gradient for sampling."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

GROUPS = 32


def modulate(x: Tensor, shift: Tensor, scale: Tensor, normalised: bool) -> Tensor:
    """`shift` and `scale` are (N, C, 1, 1). They need gradients only in training."""
    if normalised and x.device.type == "cpu" and not scale.requires_grad:
        return _Modulate.apply(x, shift, scale)
    if normalised:
        x = F.group_norm(x, GROUPS)
    return F.silu(torch.addcmul(shift, x, scale))


class _Modulate(torch.autograd.Function):
    """On a CPU, PyTorch's own gradient of a channels-last group norm takes several times as long."""

    @staticmethod
    def forward(context: Any, x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        count, channels, height, width = x.shape
        normal, _, factor = torch.native_group_norm(
            x, None, None, count, channels, height * width, GROUPS, 1e-5
        )
        styled = torch.addcmul(shift, normal, scale)
        context.save_for_backward(normal, styled, scale, factor)
        return F.silu(styled)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        """With g the gradient of the normalised n, that of x is (g - mean(g) - n mean(g n)) / spread."""
        normal, styled, scale, factor = context.saved_tensors  # `factor` is 1 / spread
        count, _, height, width = normal.shape
        area = height * width
        gradient = torch.ops.aten.silu_backward(gradient, styled)
        gain = scale.view(count, GROUPS, -1).float() * factor.view(count, GROUPS, 1)
        ones = gradient.new_ones(count, 1, area)  # a product sums channels-last values quicker than `sum`

        def minus_mean(values: Tensor) -> Tensor:
            sums = (ones @ values.permute(0, 2, 3, 1).flatten(1, 2)).view_as(gain)
            return per_channel((sums * gain).mean(2, keepdim=True) / -area)

        def per_channel(values: Tensor) -> Tensor:
            return values.expand_as(gain).reshape(scale.shape).to(gradient.dtype)

        result = torch.addcmul(minus_mean(gradient), normal, minus_mean(gradient * normal))
        return result.addcmul_(gradient, per_channel(gain)), None, None
