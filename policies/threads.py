"""Torch's thread count while sealegs runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    import torch  # Here, so that commands that run no policy do not load it.

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


one_torch_thread = partial(torch_threads, 1)
"""Torch's idle workers spin on the cores that the physics needs, and results vary with their number."""
