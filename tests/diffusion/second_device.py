"""Runs each diffusion job on a pretend second device. Run it as a script, since a device lasts a process.

The device computes on the CPU but, like a GPU, refuses an operation that mixes its tensors with the CPU's.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

import wellposed

aten = torch.ops.aten
MAY_MIX = {aten.copy_.default, aten._to_copy.default, aten._copy_from.default}
INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default}


class Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16]


_setup_privateuseone_for_python_backend("pretend", Backend())
DEVICE = torch.device("pretend", 0)


class Elsewhere(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        layout = {
            "strides": values.stride(),
            "storage_offset": values.storage_offset(),
            "dtype": values.dtype,
        }
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        tensor.values_on_cpu = values
        return tensor

    def tolist(self):
        return self.values_on_cpu.tolist()

    def __repr__(self):
        return f"Elsewhere({self.values_on_cpu})"

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, *args, **(kwargs or {}))


def compute(operation, *args, **kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    if operation in INDEXING:  # the CPU's indices may pick from any device's tensor
        tensors = [args[0], *tree_leaves(args[2:3])]
    strays = [tensor for tensor in tensors if not isinstance(tensor, Elsewhere) and tensor.ndim]
    if strays and operation not in MAY_MIX:
        raise RuntimeError(f"{operation} found tensors on two devices; one on {strays[0].device}.")
    device = kwargs.get("device") or DEVICE
    if device.type == DEVICE.type and "device" in kwargs:
        kwargs["device"] = torch.device("cpu")
    plain_args, plain_kwargs = tree_map_only(Elsewhere, lambda tensor: tensor.values_on_cpu, (args, kwargs))
    if operation is aten._copy_from.default:
        plain_args[1].copy_(plain_args[0])
        return args[1]
    result = operation(*plain_args, **plain_kwargs)
    written = operation._schema.returns and operation._schema.returns[0].alias_info
    if written and written.is_write:
        return kwargs.get("out", args[0])
    return tree_map_only(torch.Tensor, Elsewhere, result) if device.type == DEVICE.type else result


# Every tensor of the device begins with one of these. The rest of its operations go through its class.
LIBRARY = torch.library.Library("aten", "IMPL")
RANGES = (aten.arange.default, aten.arange.start, aten.arange.start_step)
for start in (aten.empty.memory_format, aten.empty_strided.default, aten._copy_from.default, *RANGES):
    LIBRARY.impl(start, partial(compute, start), "PrivateUse1")


def main(folder):
    torch.autograd.set_multithreading_enabled(False)
    torch.accelerator.empty_cache = lambda: None  # the device has no allocator of its own
    with pytest.raises(RuntimeError, match="two devices"):
        torch.ones(2, device=DEVICE) + torch.ones(2)

    text = "a cat left of a dog"
    photos = wellposed.make_orchard(folder / "photos", 2)
    tiny.pipeline("sdxl").save_pretrained(folder / "sdxl")
    pictures = []
    for device in ("cpu", "pretend"):
        model = wellposed.load(folder / "sdxl", device=device, precision="float32")
        model.checker = None
        model.preset = type(model.preset)(sampling_steps=3)
        lesson = {**tiny.LESSON, "model": model, "micro_batch": 32}
        for steps in (1, 2):  # the second resumes the first
            rule = wellposed.learn_rule(photos, folder / f"{device}.safetensors", **lesson | {"steps": steps})
        (drawn,) = model.generate(text, rules=rule, negative="blur", attention=True)
        pictures.append(np.asarray(model.edit(drawn.image, text).image, int))
    assert model.device == DEVICE and abs(pictures[0] - pictures[1]).max() <= 2
    assert wellposed.compare_rule(rule, model=model, n=1, clip=tiny.save_clip(folder / "clip")).rows[0].clip_t

    pipe = tiny.pipeline("sd1")
    pipe.enable_model_cpu_offload(device="pretend")
    offloaded = wellposed.DiffusionModel(pipe)
    assert offloaded.device == DEVICE and offloaded.generate(text, steps=2)[0].ok
    with pytest.raises(wellposed.InputError, match="CPU offload"):
        wellposed.learn_rule(photos, folder / "offloaded.safetensors", model=offloaded, **tiny.LESSON)

    wellposed.train_pipeline(photos, folder / "trained", effort=1e-4, device="pretend")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
