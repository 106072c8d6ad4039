"""The processes that `accelerate launch` or `torchrun` starts, working as one."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor
from tqdm import tqdm

from wellposed.errors import InputError
from wellposed.io.files import locked

Item = TypeVar("Item")


class Cluster:
    """With no launcher, or with `device` None, it is this process alone and Accelerate is left untouched."""

    def __init__(self, device: torch.device | None = None) -> None:
        self.rank, self.size, self.device = 0, 1, device or torch.device("cpu")
        if device is not None and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=device.type == "cpu")
            self.rank, self.size = state.process_index, state.num_processes
            self.device = torch.device("cpu") if device.type == "cpu" else state.device

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.size > 1:
            from accelerate.utils import reduce

            sums = reduce(torch.cat([tensor.flatten() for tensor in tensors]), "sum")
            for tensor, total in zip(tensors, sums.split([tensor.numel() for tensor in tensors])):
                tensor.copy_(total.view(tensor.shape))

    def share(self, count: int) -> range:
        """This process's run of `count` jobs."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def progress(self, items: Iterable[Item], name: str, count: int | None = None) -> Iterable[Item]:
        """The leader shows a bar."""
        return tqdm(items, name, count) if self.leads else items

    def gather(self, items: list[Item]) -> list[Item]:
        """Every process's items, in the order of their shares."""
        if self.size == 1:
            return items
        from accelerate.utils import gather_object

        return gather_object(items)

    def once(self, work: Callable[[], object]) -> None:
        """The leader does the work while the others wait. Its InputError stops them all."""
        if self.size == 1:
            work()
            return
        from accelerate.utils import broadcast_object_list

        failure = None
        try:
            if self.leads:
                work()
        except InputError as error:
            failure = str(error)
        if (failure := broadcast_object_list([failure])[0]) is not None:
            raise InputError(failure)

    @contextmanager
    def locking(self, folder: Path) -> Iterator[None]:
        """The leader holds the folder's lock for all."""
        with ExitStack() as held:
            self.once(lambda: held.enter_context(locked(folder)))
            yield
