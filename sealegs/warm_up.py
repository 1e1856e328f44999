"""Compile the Numba kernels ahead of their first use: python -m sealegs.warm_up"""

from contextlib import closing

import numpy as np

from curriculum.space import Array
from policies.alone import LoneMemoryAdapter
from policies.memory import Shape
from sealegs.seeing import parts_of, studio_of
from sim.defaults import TASKS
from sim.world import World, WorldSettings

if __name__ == "__main__":
    ones: dict[str, Array] = {f"head.{layer}.weight": np.ones((1, 1)) for layer in (0, 2, 4)}
    ones |= {
        name: np.ones(1)
        for name in ("head.0.bias", "head.2.bias", "head.4.bias", "normaliser.mean", "normaliser.variance")
    }
    LoneMemoryAdapter(Shape(observations=1, actions=1, width=1, memory=0), ones)
    for name in (name for name, entry in TASKS.items() if entry.arm_task):
        world = World.create(WorldSettings(task=name))
        # Numba takes the arrays of a single arm for other types.
        for count in (1, 2):
            with closing(world.make_env(world.space({}), count)) as env:
                env.reset(seed=0)
                env.step(np.zeros((count, env.signature[1])))
    studio = studio_of(world, parts_of(world, None), {}, 16, 0, 1)
    studio.shoot(studio.space.nominal(2), 0)
