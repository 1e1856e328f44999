"""Recordings of a simulated arm whose parameters are known, made in process and so faster than real time."""

from contextlib import closing
from pathlib import Path

import numpy as np

from curriculum.space import Array, Draws, Space
from policies.trial import Adapter, run_trial
from robot_bridge.hil.moves import Moves
from robot_bridge.homing import Mover
from sim.engines import make_engine
from sim.envs.arm import ArmEnv
from sim.plant import Reading, SimulatedPlant, sense
from sim.replay import Motion, Series
from sim.rig import CONTROL_PERIOD, Rig
from sim.world import World

ONLY, ACTIVE = np.array([0]), np.array([True])


class Recorded(SimulatedPlant):
    """It is read twice a control period. Each reset is a gap in the recording, and then a wait at rest."""

    def __init__(self, world: World, space: Space, engine: str) -> None:
        self.rows, self._now = list[tuple[float, Array, Array, float, Array]](), 0.0
        self.task, self.rig = world.set_up()
        super().__init__(engine, self.rig, self.task, space, 1)
        self.engine.close()
        self.engine = make_engine(engine, self.rig, space, 1, CONTROL_PERIOD / 2)
        self.rows.clear()

    def reset(self, rows: Array, seed: int | None) -> Reading:
        super().reset(rows, seed)
        self._now += 1
        return [self.step(self.rig.home[None], ACTIVE) for _ in range(40)][-1]

    def step(self, target: Array, active: Array, grip: Array | None = None) -> Reading:
        self._limiter.step(target, active)
        for share in (0.5, 1):
            self.engine.step(command := self._limiter.command(share), active, grip)
            (q,), (pose,) = sense(self.engine, ONLY, self._noise)
            self._now += CONTROL_PERIOD / 2
            self.rows.append((self._now, q, command[0].copy(), 0.0 if grip is None else grip[0], pose))
        return self._read(ONLY, ~ACTIVE)


def record(
    world: World, draw: Draws, seconds: float, adapter: Adapter | None = None, engine: str = "mujoco", seed: int = 0
) -> Motion:
    """The move of `sealegs excite` for this long, and three episodes of an adapter."""
    space = world.space({}).pinned(draw.row(0))
    with closing(plant := Recorded(world, space, engine)):
        plant.set_draws(draw)
        if seconds:
            plant.reset(ONLY, seed)
            wave = Moves(mover := Mover(plant.rig, 0.25)).excitation(seconds)
            for target in (*mover.home(plant.rig.home, wave[0]), *wave):
                plant.step(target[None], ACTIVE)
        if adapter:
            run_trial(ArmEnv(plant.task, plant.rig, space, plant), adapter, 3, seed)
    times, *columns = map(np.array, zip(*plant.rows, strict=True))
    return Motion(*(Series(times, values) for values in columns))


def write_csv(path: Path, rig: Rig, motion: Motion) -> Path:
    names = [f"{joint}.{part}" for part in ("command", "position") for joint in rig.arm.joint_names]
    table = np.column_stack(
        [motion.states.times, motion.commands.values, motion.states.values, motion.poses.values[:, :3]]
    )
    np.savetxt(path, table, "%.6f", ",", header=",".join(["time", *names, "object.x,object.y,object.z"]), comments="")
    return path
