"""Compile the Numba kernels ahead of their first use: python -m sim.warm_up"""

from contextlib import closing

import numpy as np

from sim.world import TASKS, World, WorldSettings

if __name__ == "__main__":
    for name in (name for name, entry in TASKS.items() if entry.arm_task):
        world = World.create(WorldSettings(task=name))
        # Numba takes the arrays of a single arm for other types.
        for count in (1, 2):
            with closing(world.make_env(world.space({}), count)) as env:
                env.reset(seed=0)
                env.step(np.zeros((count, env.signature[1])))
