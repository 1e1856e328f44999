"""Torch's thread count while sealegs runs."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Torch's idle workers spin on the cores that the physics needs, and results vary with their number."""
    import torch  # Here, so that commands that run no policy do not load it.

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
