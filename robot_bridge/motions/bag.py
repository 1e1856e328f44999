"""A recording as a ROS 2 bag, ours or anyone's. It needs no ROS."""

import math
import sqlite3
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.typesys import Stores, get_typestore
from scipy.interpolate import CubicHermiteSpline

from curriculum.errors import InputError
from curriculum.settings import parse
from curriculum.space import Array
from robot_bridge.motions.samples import SPACING, Sample
from robot_bridge.motions.topics import ARRAY, TRAJECTORY, find_topics, positions_in
from robot_bridge.profile import Profile, load_profile
from robot_bridge.recording import COMMANDS, POSES, STATES, recorded_profile
from robot_bridge.sensors import Sensors
from robot_bridge.wiring import Wiring
from sim.replay import resample

HOLD = 0.05
"""Seconds without a command, after which the last one is known to have been held."""
OTHER_CLOCK = 60.0
"""A trajectory whose stamp is these seconds from its arrival, as zero is, begins on arrival."""


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix in (".mcap", ".db3")


class Bag:
    """Times are those at which the recorder heard each message, as freshness goes by arrival on the arm."""

    def __init__(self, path: Path, wiring: Wiring, states: str | None, commands: str | None) -> None:
        self._path, self._wiring, self._given = path, wiring, (states, commands)
        self.order_guessed = False
        """Whether commands came without names, and no profile gave them."""

    def samples(self) -> Iterator[Sample]:
        try:
            with AnyReader([self._path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as self._reader:
                yield from self._read()
        except (AnyReaderError, ReaderError, FileNotFoundError, sqlite3.Error, struct.error) as error:
            raise InputError(
                f"{self._path} is damaged, or is not a ROS 2 bag. "
                f"Give a bag's folder, or its .mcap or .db3 file. ({error})"
            ) from None

    def _read(self) -> Iterator[Sample]:
        if ours := {STATES, COMMANDS} <= self._reader.topics.keys():
            self._wiring = self._as_recorded()
        wiring, profile = self._wiring, self._wiring.profile
        topics = (STATES, COMMANDS, POSES) if ours else find_topics(self._reader, wiring, *self._given)
        trusting = Wiring(profile.model_copy(update={"zeros_are_real": True}), wiring.rig, "")
        self._seen, self._sent = Sensors(wiring), Sensors(trusting)
        self._plan: tuple[list[str], Callable[[float], Array]] | None = None
        last, turn = dict.fromkeys(topics, -math.inf), np.array([0, 0, 0, 1.0])
        for connection, logged, raw in self._reader.messages([c for c in self._reader.connections if c.topic in last]):
            topic, now = connection.topic, logged / 1e9
            if now - last[topic] < SPACING:
                continue
            message: Any = self._reader.deserialize(raw, connection.msgtype)
            now = _seconds(message.header.stamp) if ours else now
            if topic == topics[2]:
                p, o = message.pose.position, message.pose.orientation
                self._seen.frame(message.header.frame_id, "The object's pose")
                self._seen.hear_object(message.header.frame_id, (p.x, p.y, p.z, o.x, o.y, o.z, o.w), now)
                if self._seen.object_arrived == now:
                    # A quaternion and its negative are one turn, but there is nothing between them.
                    pose, last[topic] = self._seen.object_pose.copy(), now
                    turn = pose[3:] = np.copysign(1, pose[3:] @ turn) * pose[3:]
                    yield Sample("poses", now, pose)
                continue
            if topic == topics[0]:
                self._seen.hear_joints(message.name, message.position.tolist(), now)
                # The arm's joints may come in several messages.
                if min(self._seen.arrived) <= last[topic]:
                    continue
                last[topic] = now
                yield Sample("states", now, self._seen.q)
                if self._plan:
                    self._sent.hear_joints(self._plan[0], self._plan[1](now).tolist(), now)
                elif now - last[topics[1]] < HOLD:
                    continue
            elif connection.msgtype == TRAJECTORY:
                self._hear_trajectory(message, now)
                continue
            else:
                self.order_guessed = connection.msgtype == ARRAY and wiring.order is None
                self._sent.hear_joints(*positions_in(message, connection.msgtype, wiring), now)
                if min(self._sent.arrived) <= last[topic]:
                    continue
                last[topic] = now
            yield from self._commanded(now)

    def _commanded(self, now: float) -> Iterator[Sample]:
        if min(self._sent.arrived) > -math.inf:
            # An endless joint's reading may be whole turns away from its command.
            sent = self._sent.q
            if self._wiring.endless.any():
                sent -= self._wiring.endless * np.nan_to_num(np.round((sent - self._seen.q) / math.tau)) * math.tau
            yield Sample("commands", now, sent)
        if gripper := self._wiring.rig.gripper:
            yield Sample("grips", now, 1 - self._sent.opening / gripper.opening)

    def _hear_trajectory(self, message: Any, now: float) -> None:
        """It becomes the plan, which gives a command with each state."""
        names, points = list(message.joint_names), message.points
        known = self._sent if self._plan else self._seen
        start = dict(zip(self._wiring.names, known.to_driver(known.q).tolist(), strict=True)) | known.others
        if self._plan:
            start |= dict(zip(self._plan[0], self._plan[1](now).tolist(), strict=True))
        # As the controller does: from where its command is, through the points that are still ahead.
        begins = stamp if abs((stamp := _seconds(message.header.stamp)) - now) < OTHER_CLOCK else now
        times = np.array([begins + _seconds(point.time_from_start) for point in points])
        ahead = [p for p, time in zip(points, times, strict=True) if time > now] or points[-1:]
        if any(len(point.positions) != len(names) for point in ahead) or (np.diff(times) <= 0).any():
            return
        times = np.array([now, *np.maximum(times[len(times) - len(ahead) :], now + 1e-3)])
        rows = np.array([[start.get(name, math.nan) for name in names], *(point.positions for point in ahead)])
        rows[0] = np.where(np.isnan(rows[0]), rows[min(1, len(ahead))], rows[0])
        if len(ahead) > 1 and all(len(point.velocities) == len(names) for point in ahead) and np.isfinite(rows).all():
            curve = CubicHermiteSpline(times, rows, np.nan_to_num([0 * rows[0], *(p.velocities for p in ahead)]))
            self._plan = names, lambda time: curve(min(time, times[-1]))
        else:
            self._plan = names, lambda time: resample(times, rows, np.array([time]))[0]

    def _as_recorded(self) -> Wiring:
        """Our own recordings have the description's joints, and the driver's fingers."""
        wiring = self._wiring
        if self._path.is_file() and (text := recorded_profile(self._path)):
            wiring = Wiring(parse(Profile, text, f"The profile in {self._path}"), wiring.rig, "")
        gripper = wiring.profile.gripper.model_copy(update={"joints": wiring.fingers})
        plain = load_profile("sim").model_copy(update={"gripper": gripper, "zeros_are_real": True})
        return Wiring(plain, wiring.rig, "")


def _seconds(time: Any) -> float:
    return time.sec + time.nanosec / 1e9
