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
    return F.silu(torch.addcmul(shift, F.group_norm(x, GROUPS) if normalised else x, scale))


class _Modulate(torch.autograd.Function):
    """On a CPU, PyTorch's own gradient of a channels-last group norm takes several times as long."""

    @staticmethod
    def forward(context: Any, x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        normal, _, factor = torch.native_group_norm(
            x, None, None, len(x), x.shape[1], x[0, 0].numel(), GROUPS, 1e-5
        )
        styled = torch.addcmul(shift, normal, scale)
        context.save_for_backward(normal, styled, scale, factor)
        return F.silu(styled)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        """With g the gradient of the normalised n, that of x is (g - mean(g) - n mean(g n)) / spread."""
        normal, styled, scale, factor = context.saved_tensors
        gradient, count = torch.ops.aten.silu_backward(gradient, styled), len(normal)
        gain = scale.view(count, GROUPS, -1).float() * factor.view(count, GROUPS, 1)
        ones = gradient.new_ones(count, 1, area := normal[0, 0].numel())

        def mean(values: Tensor) -> Tensor:
            sums = (ones @ values.permute(0, 2, 3, 1).flatten(1, 2)).view_as(gain)
            return per_channel((sums * gain).mean(2, keepdim=True) / -area)

        def per_channel(values: Tensor) -> Tensor:
            return values.expand_as(gain).reshape(scale.shape).to(gradient.dtype)

        result = torch.addcmul(mean(gradient), normal, mean(gradient * normal))
        return result.addcmul_(gradient, per_channel(gain)), None, None
