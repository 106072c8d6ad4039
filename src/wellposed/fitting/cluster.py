"""The processes that `accelerate launch` or `torchrun` starts, working as one."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm
lazy from accelerate import PartialState
lazy from accelerate.utils import broadcast_object_list, gather_object, reduce

from wellposed.errors import InputError
from wellposed.io.files import locked


class Cluster:
    """With no launcher, or with `device` None, it is this process alone and Accelerate is left untouched."""

    def __init__(self, device: torch.device | None = None) -> None:
        self.rank = 0
        self.size = 1
        self.device = device or torch.device("cpu")
        if device is not None and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            state = PartialState(cpu=device.type == "cpu")
            self.rank = state.process_index
            self.size = state.num_processes
            self.device = torch.device("cpu") if device.type == "cpu" else state.device

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.size > 1:
            sums = reduce(torch.cat([tensor.flatten() for tensor in tensors]), "sum")
            for tensor, total in zip(tensors, sums.split([tensor.numel() for tensor in tensors])):
                tensor.copy_(total.view(tensor.shape))

    def share(self, count: int) -> range:
        """This process's run of `count` jobs."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def progress[Item](self, items: Iterable[Item], name: str, count: int | None = None) -> Iterable[Item]:
        """The leader shows a bar."""
        return tqdm(items, name, count) if self.leads else items

    def gather[Item](self, items: list[Item]) -> list[Item]:
        """Every process's items, in the order of their shares."""
        if self.size == 1:
            return items
        return gather_object(items)

    def once(self, work: Callable[[], object]) -> None:
        """The leader does the work while the others wait. Its InputError stops them all."""
        if self.size == 1:
            work()
            return
        failure = None
        try:
            if self.leads:
                work()
        except InputError as error:
            failure = str(error)
        (failure,) = broadcast_object_list([failure])
        if failure is not None:
            raise InputError(failure)

    @contextmanager
    def locking(self, folder: Path) -> Iterator[None]:
        """The leader holds the folder's lock for all."""
        with ExitStack() as held:
            self.once(lambda: held.enter_context(locked(folder)))
            yield
