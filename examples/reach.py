"""A task of your own: bring the tool to a point, and keep it there.

sealegs train --out runs/reach --task examples/reach.py:Reach --steps 5e5
sealegs eval runs/reach --task examples/reach.py:Reach
"""

import numpy as np
from numpy.typing import NDArray

import sealegs


class Reach(sealegs.Task):
    """It keeps the default controller, so the three actions are the tool's velocity."""

    seconds = 1.6
    discount = 0.9
    decision_steps = 2

    def goals(self, object_pose: NDArray, rng: np.random.Generator) -> NDArray:
        # `at` takes a Panda's metres from the middle of the work, and fits them to the arm at hand.
        return self.at(rng.uniform((-0.1, -0.1, 0.1), (0.1, 0.1, 0.3), (len(object_pose), 3)))

    def observe(self, notes: NDArray, now: sealegs.Measured) -> NDArray:
        return np.hstack([notes["goal"] - now.tool[:, :, 3], notes["goal"] - notes["aim"]])

    def judge(self, notes: NDArray, now: sealegs.Measured) -> sealegs.Verdict:
        error = np.linalg.norm(notes["goal"] - now.tool[:, :, 3], axis=1)
        return sealegs.Verdict(
            reward=-error, over=now.step >= self.horizon, success=error < self.tolerance, error=error
        )
