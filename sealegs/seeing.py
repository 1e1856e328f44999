"""Put a policy's cameras together: the arm's looks, the tracker, the stand-in camera and training's studio."""

from contextlib import closing
from functools import partial

import numpy as np

from curriculum.seeds import Stream, derive
from curriculum.space import Ranges
from policies.file import unpack
from sealegs.run_folder import RunFolder, Stored
from sim.description.built_in import BUILT_IN
from sim.description.loading import describe
from sim.description.settings import Robot
from sim.envs.arm import ArmEnv
from sim.plant import SimulatedPlant
from sim.vision import looks
from sim.vision.markers import MarkerTracker
from sim.vision.settings import Vision
from sim.vision.studio import LOOKS, States, Studio
from sim.vision.trackers import LearnedTracker, Tracker
from sim.vision.watching import StandInWatcher
from sim.world import World

VISITS, VISITORS = 3, 96
"""The episodes, and the arms, whose states a studio renders."""


def parts_of(world: World, folder: RunFolder | None) -> list[looks.Part]:
    """The run's own meshes, or a built-in arm's, or else boxes."""
    rig = world.set_up()[1]
    if folder and folder.meshes.is_file():
        return looks.from_arrays(unpack("meshes", folder.meshes)[1])
    for name in BUILT_IN:
        described = describe(Robot(robot=name))
        if [(link.name, link.origin) for link in described.arm.links] == [(k.name, k.origin) for k in rig.arm.links]:
            return looks.described_parts(described)
    return looks.lean_parts(rig)


def tracker_of(stored: Stored, vision: Vision) -> Tracker:
    framing = stored.world.framing()
    if vision == "markers":
        return MarkerTracker(framing.rig.scene)
    eyes = stored.policy.eyes()
    return LearnedTracker(framing, eyes.sizes.size, eyes.sight)


def watcher_of(stored: Stored, vision: Vision, seed: int) -> StandInWatcher:
    parts, tracker = parts_of(stored.world, stored.folder), tracker_of(stored, vision)
    return StandInWatcher(stored.world.framing(), parts, vision, tracker, derive(Stream.EVALUATION_DRAWS, seed, 1))


def studio_of(world: World, parts: list[looks.Part], ranges: Ranges, size: int, seed: int) -> Studio:
    return Studio(world.framing(), parts, LOOKS.with_ranges(ranges), size, partial(_visited, world, seed))


def _visited(world: World, seed: int) -> States:
    """Those of the task's controller in MuJoCo. It is misled and jostled, so that there are fumbles among them."""
    rng, rows = np.random.default_rng(derive(Stream.WEIGHTS, seed, 1)), []
    space = world.space({"pose.bias": (0, 0.02 * world.layout.scale)})
    with closing(env := world.make_env(space, VISITORS)):
        assert isinstance(env, ArmEnv) and isinstance(env.plant, SimulatedPlant)
        engine = env.plant.engine
        for _ in range(VISITS):
            env.set_draws(space.sample(rng, VISITORS))
            env.reset(seed=int(rng.integers(2**31)))
            while env.live.any():
                state = engine.q, engine.opening, engine.object_pose, engine.physics.object_half
                rows.append([part[env.live] for part in state])
                env.step(rng.normal(0, env.exploration, (VISITORS, env.task.action_size)))
    return States(*map(np.concatenate, zip(*rows, strict=True)))
