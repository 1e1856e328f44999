"""Put a policy's cameras together: the arm's looks, the tracker, the stand-in camera and training's studio."""

from contextlib import closing
from functools import partial

import numpy as np

from curriculum.seeds import Stream, derive
from curriculum.space import Ranges
from policies.file import unpack
from robot_bridge.camera.settings import EyeSettings, Source, calibrated_pose, require_pose
from robot_bridge.camera.tracking import make_tracker
from robot_bridge.profile import Profile
from robot_bridge.sim_arm.settings import SimCamera
from robot_bridge.wiring import Wiring
from sealegs.run_folder import RunFolder, Stored
from sim.arm import transform
from sim.description.built_in import BUILT_IN
from sim.description.loading import describe
from sim.description.settings import Robot
from sim.envs.arm import ArmEnv
from sim.plant import SimulatedPlant
from sim.vision import looks
from sim.vision.framing import Framing
from sim.vision.lens import Camera, facing
from sim.vision.settings import Vision
from sim.vision.studio import LOOKS, States, Studio
from sim.vision.watching import StandInWatcher, mounted, stand_in_lens
from sim.world import World

EPISODES = 288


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


def watcher_of(stored: Stored, vision: Vision, seed: int) -> StandInWatcher:
    framing, parts = stored.world.framing(), parts_of(stored.world, stored.folder)
    tracker = make_tracker(vision, framing, stored.policy)
    return StandInWatcher(framing, parts, vision, tracker, derive(Stream.EVALUATION_DRAWS, seed, 1))


def eye_of(stored: Stored, vision: Vision, wiring: Wiring) -> EyeSettings:
    framing, profile, namespace = stored.world.framing(), wiring.profile, wiring.sim_namespace
    pose = _simulated(framing, vision, profile).pose if namespace else require_pose(calibrated_pose(profile))
    return EyeSettings(Source.of(profile, namespace), pose, vision, framing, stored.policy)


def simulated_camera(stored: Stored, vision: Vision, wiring: Wiring, seed: int, tool_marker: bool) -> SimCamera:
    framing, namespace = stored.world.framing(), wiring.sim_namespace
    camera, rig, card = _simulated(framing, "markers" if tool_marker else vision, wiring.profile), framing.rig, None
    if tool_marker:
        # Beside the hand, and toward the camera.
        tool = rig.chain.frames(rig.home[None])[0, -1]
        toward = (camera.pose[:3, 3] - tool[:, 3]) @ tool[:, :3]
        card = transform(rig.layout.scale * (0.09 * toward / np.linalg.norm(toward) - (0, 0, 0.04)), facing(toward))
    parts, source = parts_of(stored.world, stored.folder), Source.of(wiring.profile, namespace)
    return SimCamera(source, camera, framing, parts, vision == "markers", card, namespace, seed)


def _simulated(framing: Framing, vision: Vision, profile: Profile) -> Camera:
    """It stands where the real one does, if that is known."""
    nominal, pose = mounted(framing, stand_in_lens(vision)), calibrated_pose(profile)
    return nominal if pose is None else Camera(nominal.lens, pose)


def studio_of(
    world: World, parts: list[looks.Part], ranges: Ranges, size: int, seed: int, episodes: int = EPISODES
) -> Studio:
    """It renders the states of that many episodes."""
    return Studio(world.framing(), parts, LOOKS.with_ranges(ranges), size, partial(_visited, world, seed, episodes))


def _visited(world: World, seed: int, count: int) -> States:
    """Those of the task's controller in MuJoCo. It is misled and jostled, so that there are fumbles among them."""
    rng, rows = np.random.default_rng(derive(Stream.WEIGHTS, seed, 1)), []
    space = world.space({"pose.bias": (0, 0.02 * world.layout.scale)})
    with closing(env := world.make_env(space, count)):
        assert isinstance(env, ArmEnv) and isinstance(env.plant, SimulatedPlant)
        engine = env.plant.engine
        env.set_draws(space.sample(rng, count))
        env.reset(seed=int(rng.integers(2**31)))
        while env.live.any():
            state = engine.q, engine.opening, engine.object_pose, engine.physics.object_half
            rows.append([part[env.live] for part in state])
            env.step(rng.normal(0, env.exploration, (count, env.task.action_size)))
    return States(*map(np.concatenate, zip(*rows, strict=True)))
