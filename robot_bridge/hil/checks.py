"""The checks that need no policy. Each leaves the arm enabled and at rest."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from curriculum.errors import RobotFault
from curriculum.space import Array, Space
from robot_bridge.hil import analysis
from robot_bridge.hil.moves import Moves
from robot_bridge.hil.thresholds import Figure
from robot_bridge.plant import SETTLE_SECONDS, LivePlant
from robot_bridge.recording import Trace
from robot_bridge.supervisor import POLICY_TIMEOUT, SILENT_POLICY, STALE, State
from sim.rig import CONTROL_PERIOD

LISTEN_SECONDS = 2.0
COAST_SECONDS = 0.8
"""For which an arm that was stopped is watched."""
MEASURING = "The stopping distance is being measured."


class Checks:
    def __init__(self, plant: LivePlant, trained: Space) -> None:
        """`trained` is what the policy's simulated arms were drawn from."""
        self._plant, self._trained = plant, trained
        self.moves = Moves(plant.mover)

    def paths(self, names: list[str]) -> list[Array]:
        """The targets (T, J) that the named checks will send, each from `moves.perch`."""
        moves, joints = self.moves, range(len(self.moves.perch))
        paths = [moves.step(joint) for joint in joints if "steps" in names or (joint == 0 and "delay" in names)]
        paths += [moves.wave()] if "model" in names else []
        return paths + ([moves.sweep()] if {"watchdog", "stopping"} & set(names) else [])

    def state(self) -> Iterator[Figure]:
        since = self._plant.ask().time
        self._plant.wait(LISTEN_SECONDS)
        gaps = np.diff(self._plant.trace(since).state_times)
        yield Figure("state_rate", 1 / gaps.mean())
        yield Figure("state_jitter", np.percentile(np.abs(gaps - np.median(gaps)), 99), note="p99 about the median gap")

    def delay(self) -> Iterator[Figure]:
        # The second of two steps the same way, because taking up a joint's play would pass for delay.
        step = self.moves.step(0)
        self._to_perch()
        self._plant.run((self.moves.perch + step) / 2)
        since = self._plant.sample.time
        self._plant.run(step)
        (delay, lag), trained = analysis.delay_and_lag(self._plant.trace(since)), self._trained["arm.delay"]
        note = f"then a lag of {lag * 1000:.0f} ms; training had delays up to {trained.high * 1000:.0f} ms"
        yield Figure("delay", delay, note=note if np.isfinite(delay) else "the arm does not follow its commands")

    def steps(self) -> Iterator[Figure]:
        for joint, name in enumerate(self._plant.rig.arm.joint_names):
            settling, overshoot, error = analysis.step_response(self._play(self.moves.step(joint), 0), joint)
            yield Figure("step_settling", settling, name)
            yield Figure("step_overshoot", overshoot, name)
            yield Figure("step_error", error, name)

    def watchdog(self) -> Iterator[Figure]:
        plant = self._plant

        def deafen(path: Array) -> None:
            # The policy goes on as if nothing had happened, so that only the watchdog can stop the arm.
            timeout = plant.settings.profile.state_timeout
            for count in range(1, 3 + round(timeout / CONTROL_PERIOD)):
                plant.ask(path[-1] + count * (path[-1] - path[-2]), errand="deafen" if count == 1 else None)

        def hang(path: Array) -> None:
            time.sleep(POLICY_TIMEOUT + 0.2)

        for cause, interrupt, own in (("state", deafen, STALE), ("policy", hang, SILENT_POLICY)):
            trace, since, latched = self._interrupted(interrupt, own)
            note = "" if latched else "no fault was latched"
            yield Figure("watchdog_reaction", analysis.slowdown(trace, since) if latched else np.inf, cause, note)
            yield Figure("watchdog_standstill", analysis.stopping(plant.rig, trace, since)[1], cause)

    def stopping(self) -> Iterator[Figure]:
        trace, since, _ = self._interrupted(lambda _: self._plant.fail(MEASURING), MEASURING)
        # The worst case: the commands would be the same had the stop come just after the period began.
        since -= CONTROL_PERIOD - self._plant.settings.profile.thinking_time
        speed, _, travel = analysis.stopping(self._plant.rig, trace, since)
        yield Figure("stopping_distance", travel, note=f"from {speed:.2f} m/s")

    def model(self) -> Iterator[Figure]:
        trace = self._play(self.moves.wave(), SETTLE_SECONDS)
        nominal, nearest = analysis.model_gap(self._plant.rig, self._trained, trace)
        yield Figure(
            "model_gap", nearest, note=f"to the nearest arm of training; {nominal * 1000:.1f} mm to the nominal"
        )

    def _to_perch(self) -> float:
        """Returns the time."""
        plant = self._plant
        if np.abs(plant.ask().sent - self.moves.perch).max() > 1e-6:
            plant.run(plant.mover.home(plant.sample.sent, self.moves.perch))
            plant.wait(SETTLE_SECONDS / 2)
        since = plant.sample.time
        plant.ask()
        return since

    def _play(self, path: Array, coast: float) -> Trace:
        since = self._to_perch()
        self._plant.run(path)
        self._plant.wait(coast)
        return self._plant.trace(since)

    def _interrupted(self, interrupt: Callable[[Array], None], own: str) -> tuple[Trace, float, bool]:
        """Break off a sweep in full flight. Gives the time of that, and whether it latched the fault `own`."""
        plant, began, path = self._plant, self._to_perch(), self.moves.sweep()
        for target in path:
            plant.ask(target)
        since = plant.sample.time
        with suppress(RobotFault):
            interrupt(path)
        while plant.look().time < since + COAST_SECONDS + plant.settings.profile.state_timeout:
            pass
        trace, fault = plant.trace(began), plant.sample.fault
        if fault and own not in fault:
            # Not the stop that this check made, so it stays latched.
            plant.ask()
        latched = plant.sample.state is State.STOPPED
        plant.enable()
        return trace, next((e["time"] for e in trace.events if e["event"] == "deafened"), since), latched
