"""Rearranges a frozen network so that it gives the same numbers sooner."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

USUAL_ROWS = 300  # a hint for the packing; any number works


def fold_batch_norms(network: nn.Module) -> None:
    """A frozen batch norm is only a scale and a shift, which the convolution before it can apply."""
    for module in list(network.modules()):
        for (_, layer), (name, norm) in pairwise(list(module.named_children())):
            if isinstance(layer, nn.Conv2d) and hasattr(norm, "running_var"):
                statistics: list[Any] = [norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias]
                layer.weight, layer.bias = nn.utils.fuse_conv_bn_weights(layer.weight, None, *statistics)
                setattr(module, name, nn.Identity())


def pack_linear_layers(network: nn.Module) -> None:
    """In bfloat16 on a processor, PyTorch would reorder each layer's weights for every picture."""
    for module in list(network.modules()):
        for name, layer in list(module.named_children()):
            if isinstance(layer, nn.Linear) and layer.weight.is_cpu and layer.weight.dtype == torch.bfloat16:
                setattr(module, name, _PackedLinear(layer))


class _PackedLinear(nn.Module):
    """It calls the two operators that torch.compile would, without the wait or the C++ compiler."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), USUAL_ROWS)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
