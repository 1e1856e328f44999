"""Recordings: MCAP files of standard ROS 2 messages, written and read without ROS."""

import json
import os
import struct
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from mcap.data_stream import RecordBuilder
from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, DataEnd, Footer, Message, Metadata
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC, IndexType, Writer

from curriculum.errors import InputError
from curriculum.space import Array
from sim.replay import Motion, Series

STATES, COMMANDS = "/sealegs/joint_states", "/sealegs/joint_commands"
POSES, EVENTS = "/sealegs/object_pose", "/sealegs/events"
JOINTS, POSE, TEXT = "sensor_msgs/msg/JointState", "geometry_msgs/msg/PoseStamped", "std_msgs/msg/String"
TYPES = {STATES: JOINTS, COMMANDS: JOINTS, POSES: POSE, EVENTS: TEXT}
VERSION = 1
FLUSH_SECONDS = 0.5
NONE = np.empty(0)


@cache
def _store() -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_HUMBLE)


class _Pending(BytesIO):
    """The bytes that are not on disk yet, at their true place in the file."""

    start = 0

    def tell(self) -> int:
        return self.start + super().tell()

    def take(self) -> tuple[bytes, int]:
        data, start = self.getvalue(), self.start
        self.start += len(data)
        self.seek(0)
        self.truncate()
        return data, start


class Recorder:
    """Each flush ends the file properly and the next overwrites that ending, so a killed process leaves it whole."""

    def __init__(
        self, path: Path, joints: Sequence[str], fingers: Sequence[str], root: str, about: Mapping[str, str], now: float
    ) -> None:
        """Times are seconds on the caller's clock, which reads `now`. They are stored from the Unix epoch."""
        self.path, self.epoch = path, time.time() - now
        self._joints, self._fingers, self._root = list(joints), fingers, root
        self._store, self._pending, ending = _store(), _Pending(), RecordBuilder()
        DataEnd(0).write(ending)
        Footer(0, 0, 0).write(ending)
        self._ending = ending.end() + MCAP0_MAGIC
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        # A slow disk must not hold up the commands.
        self._disk, self._writes = ThreadPoolExecutor(1), list[Future[None]]()
        self._writer = Writer(self._pending, index_types=IndexType.CHUNK | IndexType.MESSAGE | IndexType.METADATA)
        self._writer.start("ros2", "sealegs")
        self._writer.add_metadata("sealegs", {"format_version": str(VERSION), **about})
        schemas = {
            kind: self._writer.register_schema(kind, "ros2msg", _definition(kind))
            for kind in dict.fromkeys(TYPES.values())
        }
        self._channels = {topic: self._writer.register_channel(topic, "cdr", schemas[TYPES[topic]]) for topic in TYPES}
        # Each type's serialiser is compiled on first use, which would be in mid-motion.
        for kind in schemas:
            self._store.get_msgdef(kind)
        self._flushed, self._logged = -FLUSH_SECONDS, 0

    def state(self, now: float, q: Array, others: Mapping[str, float], topic: str = STATES) -> None:
        """q (J,) as the description has it. `others` has the gripper's joints, as the driver has them."""
        fingers = [name for name in self._fingers if name in others]
        position = np.array([*q, *(others[name] for name in fingers)]) if fingers else q
        self._add(topic, now, self._header(now), self._joints + fingers, position, NONE, NONE)

    def command(self, now: float, q: Array, others: Mapping[str, float]) -> None:
        self.state(now, q, others, COMMANDS)

    def pose(self, now: float, pose: Array) -> None:
        point, turn, whole = (self._store.types[f"geometry_msgs/msg/{n}"] for n in ("Point", "Quaternion", "Pose"))
        self._add(POSES, now, self._header(now), whole(point(*pose[:3]), turn(*pose[3:])))

    def event(self, now: float, event: Mapping[str, Any]) -> None:
        self._add(EVENTS, now, json.dumps(event))

    def flush(self, wall: float, at_once: bool = False) -> bool:
        """Call it often. True if all that was flushed is written. Raises the `OSError` of a write that failed."""
        if at_once or wall - self._flushed >= FLUSH_SECONDS:
            self._flushed = wall
            self._writer.flush()
            self._writes.append(self._disk.submit(self._write, *self._pending.take(), self._ending))
        while self._writes and self._writes[0].done():
            self._writes.pop(0).result()
        return not self._writes

    def close(self) -> None:
        self._writer.finish()
        # On a full disk the file still ends where it last could.
        self._disk.submit(self._write, *self._pending.take(), b"")
        self._disk.shutdown()
        os.close(self._file)

    def _write(self, data: bytes, start: int, ending: bytes) -> None:
        if os.fstat(self._file).st_size != start + len(self._ending) * (start > 0):
            raise OSError("an earlier part could not be written")
        try:
            if os.pwrite(self._file, data + ending, start) < len(data + ending):
                raise OSError("the disk is full")
        except OSError:
            os.ftruncate(self._file, start)
            os.pwrite(self._file, self._ending, start)
            raise

    def _header(self, now: float) -> Any:
        stamp = self._store.types["builtin_interfaces/msg/Time"](*divmod(round((self.epoch + now) * 1e9), 10**9))
        return self._store.types["std_msgs/msg/Header"](stamp, self._root)

    def _add(self, topic: str, now: float, *fields: Any) -> None:
        kind, stamp = TYPES[topic], round((self.epoch + now) * 1e9)
        data = self._store.serialize_cdr(self._store.types[kind](*fields), kind)
        # States are handled a little after they arrive, and readers of an unindexed file need rising log times.
        self._logged = max(self._logged, stamp)
        self._writer.add_message(self._channels[topic], self._logged, bytes(data), stamp)


def _definition(kind: str) -> bytes:
    return _store().generate_msgdef(kind, ros_version=2)[0].encode()


@dataclass(frozen=True)
class Trace:
    """A stretch of a recording. Times are seconds from the Unix epoch, and joints are the policy's, base to tip."""

    state_times: Array
    """(S,) of arrival."""
    states: Array
    """(S, J) rad."""
    command_times: Array
    commands: Array
    """(C, J) rad."""
    pose_times: Array
    poses: Array
    """(P, 7): the object's position, then its quaternion x, y, z, w."""
    events: list[dict[str, Any]]
    """Each has `event` and `time`."""

    def motion(self) -> Motion:
        """Without the gripper."""
        series = (self.state_times, self.states), (self.command_times, self.commands), (NONE, NONE)
        return Motion(*(Series(*pair) for pair in (*series, (self.pose_times, self.poses))))


def read_trace(path: Path, joints: int, since: float = 0.0) -> Trace:
    """The first `joints` joints, from the time `since`."""
    rows: dict[str, list[Any]] = {topic: [] for topic in TYPES}
    for topic, when, message in _messages(path, since):
        if topic == EVENTS:
            rows[topic].append(json.loads(message.data) | {"time": when})
        elif topic == POSES:
            p, o = message.pose.position, message.pose.orientation
            rows[topic].append((when, p.x, p.y, p.z, o.x, o.y, o.z, o.w))
        else:
            rows[topic].append((when, *message.position[:joints]))
    widths = {STATES: joints, COMMANDS: joints, POSES: 7}
    states, commands, poses = (np.reshape(rows[topic], (-1, 1 + width)) for topic, width in widths.items())
    return Trace(states[:, 0], states[:, 1:], commands[:, 0], commands[:, 1:], poses[:, 0], poses[:, 1:], rows[EVENTS])


def recorded_profile(path: Path) -> dict[str, Any] | None:
    """That of the deployment, if this is a file as we wrote it."""
    with path.open("rb") as file, suppress(McapError, struct.error, KeyError, ValueError):
        for record in islice(StreamReader(file, emit_chunks=True).records, 3):
            if isinstance(record, Metadata):
                return json.loads(record.metadata["profile"])
    return None


def _messages(path: Path, since: float) -> Iterator[tuple[str, float, Any]]:
    with path.open("rb") as file:
        if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            raise InputError(f"{path} is not an MCAP file. Give a recording from `sealegs deploy`.")
        file.seek(0)
        # A write that is under way, or that a power cut tore, ends the recording there.
        topics: dict[int, str] = {}
        with suppress(McapError, struct.error):
            for chunk in StreamReader(file, emit_chunks=True).records:
                # Our channels are all in the first chunk.
                if not isinstance(chunk, Chunk) or (topics and chunk.message_end_time < since * 1e9):
                    continue
                for record in breakup_chunk(chunk):
                    if isinstance(record, Channel):
                        topics[record.id] = record.topic
                    elif isinstance(record, Message) and record.publish_time >= since * 1e9:
                        topic = topics[record.channel_id]
                        yield topic, record.publish_time / 1e9, _store().deserialize_cdr(record.data, TYPES[topic])
