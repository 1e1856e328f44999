"""Independent random streams, so that evaluation never meets a seed that training used."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    WEIGHTS = 0
    TRAINING = 1
    EVALUATION_DRAWS = 2
    EVALUATION_EPISODES = 3


def derive(stream: Stream, seed: int, index: int = 0) -> int:
    """A 63-bit seed for one use. Its low two bits name the stream, so streams cannot collide."""
    bits = int(np.random.SeedSequence(seed, spawn_key=(stream, index)).generate_state(1, np.uint64)[0])
    return (bits >> 3 << 2) | stream
