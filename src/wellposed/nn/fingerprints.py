"""Tells one set of weights from another."""

import zlib

from torch import nn


def fingerprint(module: nn.Module) -> str:
    checksum = 0
    for tensor in module.state_dict().values():
        checksum = zlib.crc32(tensor.detach().cpu().float().contiguous().numpy().tobytes(), checksum)
    return f"{checksum:08x}"
