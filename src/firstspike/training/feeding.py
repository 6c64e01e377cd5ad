"""An endless stream of batches, made here or in other processes."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

import torch
from numpy.random import Generator, default_rng
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

_AHEAD = 12  # batches per worker, which bridge the time that it takes to draw a large scene


class _Packed(IterableDataset[Tensor]):
    """Each batch as one tensor of bytes, which PyTorch hands over in shared memory and not through a pipe."""

    def __init__(self, make: Callable[[Generator], Any], seed: Sequence[int]) -> None:
        self.make, self.seed = make, seed

    def __iter__(self) -> Iterator[Tensor]:
        worker = get_worker_info()
        assert worker is not None
        for batch in feed(self.make, [*self.seed, worker.id], 0):
            yield torch.frombuffer(bytearray(pickle.dumps(batch, 5)), dtype=torch.uint8)


def feed[Batch](make: Callable[[Generator], Batch], seed: Sequence[int], workers: int) -> Iterator[Batch]:
    """The same seed and number of workers give the same batches. Workers are forked, so Windows has none."""
    if not workers:
        return map(make, repeat(default_rng(seed)))
    loader = DataLoader(
        _Packed(make, seed), None, num_workers=workers, prefetch_factor=_AHEAD, multiprocessing_context="fork"
    )
    return (pickle.loads(packed.numpy().data) for packed in loader)
