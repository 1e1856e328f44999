"""From a target to an arm that may move: check it, tell the operator what it will do, and enable it."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from curriculum.errors import InputError, RobotFault
from curriculum.space import Array
from robot_bridge.findings import failures
from robot_bridge.plant import LivePlant
from sealegs import preview
from sealegs.aiming import Consent, Target
from sealegs.console import say
from sim.rig import CONTROL_PERIOD

Motions = Callable[[LivePlant], list[tuple[Array, float]]]
"""All that a command will have the arm do, for the operator's summary."""


def task_motions(target: Target) -> Motions:
    """The way to the start pose, and episodes. Those are rehearsed now, while the stream starts."""
    episodes = preview.rehearsal(target)
    return lambda plant: [(plant.mover.home(plant.start), CONTROL_PERIOD), *episodes]


@contextmanager
def open_plant(
    target: Target,
    consent: Consent | None,
    quiet: bool,
    environment: Mapping[str, str] | None = None,
    motions: Callable[[Target], Motions] = task_motions,
    excused: str = "",
) -> Iterator[LivePlant]:
    """Without `consent` the arm is not enabled. The finding named `excused` may fail."""
    if problem := failures(target.findings):
        raise InputError(problem)
    if consent:
        consent.require_possible(target)
    with closing(LivePlant(target.task, target.recorded(), environment, say)) as plant:
        planned = None if quiet and (consent is None or consent.yes) else motions(target)
        if problem := failures([finding for finding in plant.inspect() if finding.name != excused]):
            raise RobotFault(problem)
        if planned:
            say(preview.summary(target, planned(plant)))
        if consent:
            consent.obtain(target, plant)
            plant.enable()
        # A full collection over all that is loaded takes longer than a control period.
        gc.freeze()
        try:
            yield plant
        finally:
            gc.unfreeze()
