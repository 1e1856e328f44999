"""A recording as a CSV file: `time`, then `JOINT.command` and `JOINT.position`, and perhaps the object's pose."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from curriculum.errors import InputError
from robot_bridge.motions.samples import SPACING, Sample
from robot_bridge.wiring import Wiring

TITLE_ROWS, LONGEST_LINE = 100, 100_000
POSITION, TURN = ("object.x", "object.y", "object.z"), ("object.qx", "object.qy", "object.qz", "object.qw")


def table_samples(path: Path, wiring: Wiring) -> Iterator[Sample]:
    """An empty cell means that nothing was heard of it at that time."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        heading, delimiter, above = _heading(file, path)
        groups, reader = _columns(heading, wiring, path), csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        (clock,), marks, before, last = groups.pop("time"), set[str](), -math.inf, dict.fromkeys(groups, -math.inf)

        def refuse(problem: str) -> InputError:
            return InputError(f"{path}, line {above + reader.line_num}: {problem}")

        def number(row: list[str], column: int) -> float:
            text = row[column].strip() if column < len(row) else ""
            marks.update(mark for mark in ".," if mark in text)
            if len(marks) > 1:
                raise refuse(
                    f"with {text!r}, the file has both points and commas in its numbers. "
                    "Save it with one decimal mark, and none between thousands."
                )
            try:
                return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-") or "nan")
            except ValueError:
                raise refuse(f"{heading[column]} is {text[:40]!r}. Give a plain number.") from None

        try:
            for row in filter(lambda row: "".join(row).strip(), reader):
                if "".join(row[len(heading) :]).strip():
                    raise refuse(
                        "it has more cells than the heading. With decimal commas, put semicolons between cells."
                    )
                if not math.isfinite(time := number(row, clock)):
                    raise refuse("it has no time. Give one in seconds, or delete the row.")
                if time < before:
                    raise refuse(f"its time is earlier than the {before:g} above it. Sort the rows by time.")
                before = time
                for kind in [kind for kind in groups if time - last[kind] >= SPACING]:
                    if np.isfinite(values := np.array([number(row, column) for column in groups[kind]])).all():
                        last[kind] = time
                        pose = np.append(values, (0, 0, 0, 1))[:7] if kind == "poses" else None
                        yield Sample(kind, time, wiring.from_driver(values) if pose is None else pose)
        except csv.Error as error:
            raise refuse(f"{error}. Save it again as CSV.") from None


def _heading(file: TextIO, path: Path) -> tuple[list[str], str, int]:
    """The columns' names in lower case and without the expected units, the delimiter, and the lines read."""
    for number, line in enumerate(islice(iter(lambda: file.readline(LONGEST_LINE), ""), TITLE_ROWS), 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line.replace("\0", "")], delimiter=delimiter, skipinitialspace=True), [])
            names = [re.sub(r"\s*[(\[](s|rad|m)[)\]]$", "", cell.strip().casefold()) for cell in cells]
            if "time" in names and any("." in name for name in names):
                return names, delimiter, number
    raise InputError(
        f"{path} is not a ROS 2 bag, nor a CSV file in UTF-8 with the columns time (seconds), JOINT.command and "
        "JOINT.position (radians). Give one of those."
    )


def _columns(heading: list[str], wiring: Wiring, path: Path) -> dict[str, list[int]]:
    def column(*names: str) -> int:
        found = [index for index, name in enumerate(heading) if name in map(str.casefold, names)]
        if len(found) != 1:
            raise InputError(
                f"{path} has {len(found) or 'no'} column{'s' * bool(found)} {names[0]}. Give one. "
                f"Its columns are {', '.join(heading[:40])}."
            )
        return found[0]

    groups, joints = {"time": [column("time")]}, list(zip(wiring.names, wiring.rig.arm.joint_names, strict=True))
    for kind, part in (("states", "position"), ("commands", "command")):
        groups[kind] = [column(f"{theirs}.{part}", f"{ours}.{part}") for theirs, ours in joints]
    if set(POSITION) & set(heading):
        groups["poses"] = [column(name) for name in POSITION + TURN * bool(set(TURN) & set(heading))]
    return groups
