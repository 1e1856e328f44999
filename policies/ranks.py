"""The processes of one training under `torchrun`. Outside it there is one, and all this does nothing."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

T = TypeVar("T")
_stores: list[distributed.Store] = []
waited = 0.0
"""Seconds that this rank has spent communicating, or waiting for the others to."""


@contextmanager
def joined() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or not distributed.is_torchelastic_launched() or count() > 1:
        yield
        return
    store, own, size = next(distributed.rendezvous("env://"))
    # torchrun's store outlives a restart, and still holds the addresses of the ranks that died.
    attempt = distributed.PrefixStore(f"attempt-{os.environ['TORCHELASTIC_RESTART_COUNT']}", store)
    distributed.init_process_group("gloo", store=attempt, rank=own, world_size=size)
    _stores.append(store)
    try:
        yield
    finally:
        _stores.clear()
        distributed.destroy_process_group()


def note(key: str) -> None:
    """For the ranks that torchrun starts in place of these."""
    for store in _stores:
        store.set(key, "")


def noted(key: str) -> bool:
    return any(store.check([key]) for store in _stores)


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def gathered(value: T) -> list[T]:
    """Every rank's, in order."""
    values = [value] * count()
    if len(values) > 1:
        with _timed():
            distributed.all_gather_object(values, value)
    return values


def leaders(value: Any) -> Any:
    """The first rank's."""
    return gathered(None if rank() else value)[0]


@torch.no_grad()
def average(tensors: Sequence[Tensor]) -> None:
    """In place, and in one message."""
    if count() > 1 and tensors:
        flat = torch.cat([each.flatten() for each in tensors])
        with _timed():
            distributed.all_reduce(flat)
        for each, part in zip(tensors, (flat / count()).split([each.numel() for each in tensors]), strict=True):
            each.copy_(part.view_as(each))


@contextmanager
def _timed() -> Iterator[None]:
    global waited
    began = time.perf_counter()
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError("Another rank has stopped, or cannot be reached. Its output says why") from error
    waited += time.perf_counter() - began
