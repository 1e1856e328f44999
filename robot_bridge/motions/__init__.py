"""Read an arm's motion from any recording, in bounded memory: ours, a ROS 2 bag or a CSV file."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from curriculum.errors import InputError
from robot_bridge.motions.bag import Bag, is_bag
from robot_bridge.motions.samples import KINDS, Sample
from robot_bridge.motions.table import table_samples
from robot_bridge.wiring import Wiring
from sim.calibration.clips import LONGEST_GAP
from sim.replay import Motion, Series

PAGE_SECONDS, PAGES = 30.0, 4
"""A longer recording keeps only this many stretches of this length: those with the most motion."""
LIMIT_SLACK = 0.2
"""Radians by which a reading may lie outside its joint's limits."""


def read_motion(path: Path, wiring: Wiring, states: str | None = None, commands: str | None = None) -> Motion:
    """`states` and `commands` name a bag's topics, where it has several that could be meant."""
    if not path.exists():
        raise InputError(f"There is no recording at {path}. Check the path, or make one with `sealegs excite`.")
    bag = Bag(path, wiring, states, commands) if is_bag(path) else None
    if not bag and (states or commands):
        raise InputError(f"{path} is not a ROS 2 bag, and so has no topics. Leave out --states and --commands.")
    pages = heapq.nlargest(PAGES, _pages(bag.samples() if bag else table_samples(path, wiring)), key=_interest)
    motion = Motion(*(_joined([page[kind] for page in pages if kind in page]) for kind in KINDS))
    for kind, series in (("positions", motion.states), ("commands", motion.commands)):
        if len(series.times) < 2:
            raise InputError(f"{path} has no {kind} for all of {', '.join(wiring.names)}. Record them both.")
    if (gap := np.median(np.diff(motion.states.times))) > LONGEST_GAP / 2:
        raise InputError(
            f"The readings in {path} are {gap:g} s apart. Give times in seconds, and record at 10 Hz or more."
        )
    arm, q = wiring.rig.arm, motion.states.values
    if (beyond := np.maximum(arm.limit("lower") - q, q - arm.limit("upper"))).max() > LIMIT_SLACK:
        row, joint = np.unravel_index(beyond.argmax(), q.shape)
        raise InputError(
            f"In {path}, {arm.joint_names[joint]} reads {q[row, joint]:g}, which is outside its limits. "
            "Give radians, and a --profile with the driver's signs and offsets."
        )
    return _in_order(motion, wiring) if bag and bag.order_guessed else motion


def _pages(samples: Iterable[Sample]) -> Iterator[dict[str, Series]]:
    rows, ends = dict[str, list[Sample]](), -np.inf

    def page() -> dict[str, Series]:
        return {kind: Series(*map(np.array, list(zip(*each, strict=True))[1:])) for kind, each in rows.items()}

    for sample in samples:
        if sample.time >= ends:
            yield page()
            rows, ends = {}, sample.time + PAGE_SECONDS
        rows.setdefault(sample.kind, []).append(sample)
    yield page()


def _interest(page: dict[str, Series]) -> float:
    """Radians that the joints range over, with ten for each metre of the object's."""
    spans = {kind: np.ptp(series.values, axis=0) for kind, series in page.items()}
    return float(np.sum(spans.get("commands", 0)) + 10 * np.sum(spans.get("poses", [0])[:3]))


def _joined(parts: list[Series]) -> Series:
    if not parts:
        return Series(np.empty(0), np.empty(0))
    times, rows = np.unique(np.concatenate([part.times for part in parts]), return_index=True)
    return Series(times, np.concatenate([part.values for part in parts])[rows])


def _in_order(motion: Motion, wiring: Wiring) -> Motion:
    """Commands without names: give each column to the joint that follows it."""
    sent, seen = wiring.to_driver(motion.commands.values), wiring.to_driver(motion.states.at(motion.commands.times))
    columns = linear_sum_assignment(np.abs(seen[:, :, None] - sent[:, None]).mean(0))[1]
    return replace(motion, commands=Series(motion.commands.times, wiring.from_driver(sent[:, columns])))
