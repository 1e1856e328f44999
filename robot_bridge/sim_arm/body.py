"""The simulated arm's physics, in its driver's names and values."""

import math

import numpy as np

from curriculum.seeds import Stream, derive
from curriculum.space import Array
from robot_bridge.homing import raised
from robot_bridge.sim_arm.settings import Faults, SimArmSettings
from robot_bridge.wiring import Wiring
from sim.engines import make_engine
from sim.plant import random_streams, sense

ONLY, ACTIVE = np.array([0]), np.array([True])


class Body:
    def __init__(self, settings: SimArmSettings) -> None:
        self._task, self._rig = _, rig = settings.world.set_up()
        self.wiring = wiring = Wiring(settings.profile, rig, settings.namespace)
        self.names = list(dict.fromkeys([*wiring.names, *wiring.fingers, *(wiring.order or ())]))
        """The arm's joints, then the gripper's, then any other of the controller's."""
        self._count, self._space = len(wiring.names), settings.space
        self.endless = np.pad(wiring.endless, (0, len(self.names) - self._count))
        # The streams of `sealegs eval`, so that one seed gives the same trials with and without ROS.
        self._draws = np.random.default_rng(derive(Stream.EVALUATION_DRAWS, settings.seed))
        self._places, self._noise = random_streams(derive(Stream.EVALUATION_EPISODES, settings.seed))
        self._engine = make_engine(settings.engine, rig, settings.space, 1)
        self.period, self._fastest = self._engine.period, rig.arm.limit("velocity")
        self.next_trial()
        self._servo = raised(rig, rig.home).copy()
        self._engine.reset(ONLY, self._servo)
        self._engine.place_object(ONLY, self._task.object_region().mean(0)[None])
        self._engine.step(self._servo[None], ACTIVE)
        rest = [wiring.fingers.get(name, (0, 0))[1] for name in self.names[self._count :]]
        self.command = np.array([*wiring.to_driver(self._servo), *rest])
        """The controllers write into it. A joint that is not simulated is always at its command."""
        self.read()

    def next_trial(self) -> None:
        self._engine.set_draws(self._space.sample(self._draws, 1))

    def reset_object(self) -> None:
        self._engine.place_object(ONLY, self._task.place_object(self._places, 1))

    def halt(self) -> None:
        """Make where it is its command."""
        self._servo = self._engine.q[0].copy()
        self.command[: self._count] = self.wiring.to_driver(self._servo)

    def step(self, command: Array, faults: Faults) -> bool:
        """One physics step. True if the simulation diverged, and was reset."""
        wiring, gripper, grip = self.wiring, self._rig.gripper, None
        change = wiring.from_driver(command[: self._count]) - self._servo
        if faults.speed_scaling < 1:
            most = self._fastest * faults.speed_scaling * self.period
            change = np.clip(change, -most, most)
        if faults.freeze:
            change[wiring.names.index(wiring.renamed(faults.freeze))] = 0
        self._servo = self._servo + change
        if gripper:
            # A controller may have only one of the fingers, so the one that is to close furthest counts.
            positions = dict(zip(self.names, command, strict=True))
            opening = min(wiring.opening({name: positions[name]}) for name in wiring.fingers)
            grip = np.array([1 - opening / gripper.opening])
        if blown := bool(self._engine.step(self._servo[None], ACTIVE, grip)[0]):
            self._engine.reset(ONLY, self._servo)
            self.reset_object()
        return blown

    def appearance(self) -> tuple[Array, float, Array, Array]:
        """The true joints, the pads' opening, and the object's pose and half its size."""
        engine = self._engine
        return engine.q[0], float(engine.opening[0]), engine.object_pose[0], engine.physics.object_half[0]

    def read(self) -> None:
        """Bring `measured`, over all the driver's joints, and `object_pose` (7,) up to date."""
        q, poses = sense(self._engine, ONLY, self._noise)
        self.measured, self.object_pose = self.command.copy(), poses[0]
        self.measured[: self._count] = self.wiring.to_driver(q[0])
        self.measured -= self.endless * np.round(self.measured / math.tau) * math.tau
        if self._rig.gripper:
            for name, position in self.wiring.finger_positions(float(self._engine.opening[0])).items():
                self.measured[self.names.index(name)] = position
