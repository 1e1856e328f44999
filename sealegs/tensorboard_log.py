"""A run's history as a TensorBoard event file."""

import io
import time
from collections.abc import Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from sealegs.run_folder import write_whole


class TensorboardLog:
    """Written in the caller's thread, unlike `SummaryWriter`, so a full disk is an error and not a hang."""

    def __init__(self, folder: Path, history: Sequence[dict[str, float]]) -> None:
        # Older files may hold steps past the checkpoint, or a torn record. The history has all that counts.
        older = list(folder.glob("events.out.tfevents.*.sealegs"))
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.sealegs"
        opening = Event(wall_time=time.time(), file_version="brain.Event:2")
        write_whole(self._path, _records([opening, *map(_event, history)]))
        self._written = len(history)
        for path in older:
            path.unlink()

    def catch_up(self, history: Sequence[dict[str, float]]) -> None:
        with self._path.open("ab") as file:
            file.write(_records([_event(row) for row in history[self._written :]]))
        self._written = len(history)


def _event(row: dict[str, float]) -> Event:
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in row.items() if tag not in ("steps", "clock")]
    return Event(wall_time=row["clock"], step=int(row["steps"] + row.get("frames", 0)), summary=Summary(value=values))


def _records(events: Sequence[Event]) -> bytes:
    buffer = io.BytesIO()
    writer = RecordWriter(buffer)
    for event in events:
        writer.write(event.SerializeToString())
    return buffer.getvalue()
