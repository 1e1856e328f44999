"""How far an arm is from its scene and from itself. Every shape is a box, and distances are lower bounds.

A check is one moving part against one other thing: a link, an obstacle, or the level bounds of a space.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numba import njit

from curriculum.space import Array
from sim.arm import Arm, Box
from sim.kinematics import QUICK, Chain, place
from sim.scene import Scene

CLEARANCE = 0.003
"""Metres kept from everything. It covers the limiter's cutting of corners."""
NEIGHBOURS = 0.4
"""Two of the arm's boxes that overlap in more than this share of all poses are joined by design."""
NEVER = 0.01
"""Metres apart that count as never touching."""
FAR = 0.1
"""Metres beyond which any bound on a gap is good enough."""
SAMPLES = 1000
BOUNDS = -1
"""In a pair, stands for the level bounds in place of a second box."""


class Checks(NamedTuple):
    origins: Array
    drives: Array
    boxes: Array
    """(B, 3, 5): each box's pose in its carrier's frame, then its half sizes."""
    carriers: Array
    """(B,) indices into the chain's frames. One past the tool's is the root frame."""
    pairs: Array
    """(P, 3): two boxes, and the micrometres by which they may overlap."""
    spans: Array
    """(C + 1,) where each check's pairs begin."""
    levers: Array
    """(C, J): the most metres by which a unit of each joint's motion can change each check's gap."""
    bounds: Array
    """(2, 2, 3): the low and high corner of the space for the links, then of that for the tool."""


class Clearance:
    def __init__(self, arm: Arm, scene: Scene) -> None:
        chain, table, tool = Chain(arm, scene.tool), scene.table, len(arm.links)
        # Each part: its name, its carrier and its boxes.
        own = [("the base", tool + 1, arm.base), *((link.name, k, link.boxes) for k, link in enumerate(arm.links))]
        own.append(("the tool", tool, (Box(centre=(0, 0, 0), size=scene.tool.extent),)))
        others = [(f"keep-out box {index + 1}", tool + 1, (box,)) for index, box in enumerate(scene.keep_out)]
        floor = -np.inf if table.size else table.height
        if table.size and table.centre:
            others.append(
                ("the table", tool + 1, (Box(centre=(*table.centre, table.height - 1), size=(*table.size, 2)),))
            )
        parts = own + others
        boxes = np.array([_row(box) for _, _, held in parts for box in held])
        carriers = np.array([carrier for _, carrier, held in parts for _ in held])
        members = np.split(np.arange(len(boxes)), np.cumsum([len(held) for _, _, held in parts]))
        level = np.array([(-np.inf, -np.inf, floor), [np.inf] * 3])
        space = np.array([np.maximum(scene.workspace.low, level[0]), scene.workspace.high])

        def gather(groups: list[Array], levers: Array) -> Checks:
            pairs, spans = np.concatenate([np.empty((0, 3), int), *groups]), np.cumsum([0, *map(len, groups)])
            return Checks(chain.origins, chain.drives, boxes, carriers, pairs, spans, levers, np.array([level, space]))

        self.names: list[tuple[str, str]] = []
        """What each check is between."""
        self.inward: list[bool] = []
        """Whether that is the arm itself, and not the scene."""
        groups, levers, poses = [], [], arm.sample(SAMPLES)
        frames = chain.frames(poses)
        for index, (name, carrier, _) in enumerate(own[1:], 1):
            # The joints' limits are what keeps a link from the one that it is mounted on.
            inboard = range(min(index, tool) - 1)
            swing = _levers(arm, frames, boxes[members[index]], carrier)
            for other in (*inboard, *range(len(own), len(parts)), BOUNDS):
                pairs = np.array([*product(members[index], [BOUNDS] if other == BOUNDS else members[other], [0])], int)
                if not len(pairs):
                    continue
                if other == index - 2 >= 0 and (allowed := arm.links[index - 1].overlaps):
                    pairs[:, 2] = np.multiply(allowed, 1e6)
                gaps = _gaps(gather(list(pairs[:, None]), np.empty((0, 0))), poses)
                overlap = (gaps < CLEARANCE).mean(0)
                # What can never be got clear of the table, such as a shoulder below its edge, stands on it.
                against = "the table or the workspace's edge" if other == BOUNDS else parts[other][0]
                exempt = overlap > NEIGHBOURS if other in inboard else (overlap == 1) & (carrier < tool - 1)
                # With no more than two joints between them, the samples show all that can happen.
                if other == index - 2 or (other == BOUNDS and index <= 2):
                    exempt |= gaps.min(0) > NEVER
                if len(own) <= other < len(own) + len(scene.keep_out):
                    exempt[:] = False
                if not exempt.all():
                    self.names.append((name, against))
                    self.inward.append(other in inboard)
                    groups.append(pairs[~exempt])
                    levers.append(swing[other if other in inboard else 0 :].sum(0))
        self.checks = gather(groups, np.reshape(levers, (-1, len(arm.joints))))

    def gaps(self, q: Array) -> Array:
        """(N, J) -> (N, C) metres to spare, beyond the clearance."""
        return _gaps(self.checks, np.ascontiguousarray(q, float)) - CLEARANCE

    def conflict(self, q: Array, obstacle: str = "") -> str | None:
        """In words, the worst overlap at any of the poses q (N, J), with anything whose name starts with `obstacle`."""
        overlaps = [(gap, names) for gap, names in zip(self.gaps(q).min(0), self.names, strict=True) if gap < 0]
        overlaps = [overlap for overlap in overlaps if overlap[1][1].startswith(obstacle)]
        return "{} would touch {}".format(*min(overlaps)[1]) if overlaps else None


def separations(fixed: Box, carried: Box, poses: Array) -> Array:
    """(N,) metres between two boxes, as the second is carried to poses (N, 3, 4). Negative in overlap."""
    frames = np.stack([poses, np.broadcast_to(fixed.matrix()[:3], poses.shape), poses], 1)
    return _separations(np.array([_row(fixed), _row(carried)]), frames)


def _row(box: Box) -> Array:
    return np.c_[box.matrix()[:3], np.divide(box.size, 2)]


def _levers(arm: Arm, frames: Array, boxes: Array, carrier: int) -> Array:
    """(K, J): the most that boxes on frame `carrier` move for a unit of each link's joint, at (N, K + 1, 3, 4)."""
    levers = np.zeros(arm.coupling.shape)
    centres = frames[:, carrier] @ np.vstack([boxes[:, :, 3].T, np.ones(len(boxes))])
    for k, link in enumerate(arm.links[: carrier + 1]):
        across = frames[:, k, :, :2].swapaxes(1, 2) @ (centres - frames[:, k, :, 3:])
        # A tenth more covers the poses between the samples.
        radii = 1.1 * np.linalg.norm(across, axis=1).max(0) + np.linalg.norm(boxes[:, :, 4], axis=1)
        levers[k, link.joint] = abs(link.ratio) * (1.0 if link.slides else radii.max(initial=0))
    return levers


@njit(cache=True)
def workbench(checks: Checks) -> Array:
    """Scratch space for `gap`: the chain's frames, the root frame, and two more."""
    frames = np.zeros((len(checks.origins) + 3, 3, 4))
    for axis in range(3):
        frames[len(checks.origins), axis, axis] = 1
    return frames


@njit(cache=True)
def _separations(boxes: Array, frames: Array) -> Array:
    """Each of frames (N, 3, 3, 4) has the second box's carrier, the first box, and room for the second."""
    result = np.empty(len(frames))
    for n in range(len(frames)):
        _pose_box(boxes, 1, frames[n], 0, -1)
        result[n] = _separation(frames[n], boxes, 0, 1, 1e3)
    return result


@njit(cache=True)
def _gaps(checks: Checks, q: Array) -> Array:
    frames, gaps = workbench(checks), np.empty((len(q), len(checks.spans) - 1))
    for n in range(len(q)):
        place(checks.origins, checks.drives, q[n], frames)
        for check in range(gaps.shape[1]):
            gaps[n, check] = gap(
                checks.boxes, checks.carriers, checks.pairs, checks.spans, checks.bounds, check, frames
            )
    return gaps


@njit(cache=True, error_model="numpy", forceinline=True, fastmath=QUICK)
def gap(boxes: Array, carriers: Array, pairs: Array, spans: Array, bounds: Array, check: int, frames: Array) -> float:
    """Metres between a check's two sides, given a `workbench` with the chain placed in it. Negative in overlap."""
    least, posed = 1e3, -1
    for pair in range(spans[check], spans[check + 1]):
        a, b = pairs[pair, 0], pairs[pair, 1]
        if b == BOUNDS:
            carrier = carriers[a]
            # Only the tool has walls and a ceiling.
            space = int(carrier == len(frames) - 4)
            for axis in range(0 if space else 2, 3):
                x, y, z = frames[carrier, axis, 0], frames[carrier, axis, 1], frames[carrier, axis, 2]
                extent, centre = (
                    0.0,
                    frames[carrier, axis, 3] + x * boxes[a, 0, 3] + y * boxes[a, 1, 3] + z * boxes[a, 2, 3],
                )
                for k in range(3):
                    extent += abs(x * boxes[a, 0, k] + y * boxes[a, 1, k] + z * boxes[a, 2, k]) * boxes[a, k, 4]
                least = min(least, centre - extent - bounds[space, 0, axis], bounds[space, 1, axis] - centre - extent)
        else:
            if a != posed:
                _pose_box(boxes, a, frames, carriers[a], -2)
                posed = a
            _pose_box(boxes, b, frames, carriers[b], -1)
            allowed = 1e-6 * pairs[pair, 2]
            least = min(least, _separation(frames, boxes, a, b, least - allowed) + allowed)
    return least


@njit(cache=True, inline="always")
def _pose_box(boxes: Array, box: int, frames: Array, carrier: int, out: int) -> None:
    for row in range(3):
        x, y, z = frames[carrier, row, 0], frames[carrier, row, 1], frames[carrier, row, 2]
        for column in range(4):
            frames[out, row, column] = x * boxes[box, 0, column] + y * boxes[box, 1, column] + z * boxes[box, 2, column]
        frames[out, row, 3] += frames[carrier, row, 3]


@njit(cache=True, error_model="numpy", inline="always")
def _separation(frames: Array, boxes: Array, a: int, b: int, enough: float) -> float:
    """The widest gap along the separating axes of the last two frames' boxes, or the first that is `enough`."""
    dx, dy, dz = (
        frames[-1, 0, 3] - frames[-2, 0, 3],
        frames[-1, 1, 3] - frames[-2, 1, 3],
        frames[-1, 2, 3] - frames[-2, 2, 3],
    )
    widest = -1e3
    # The line between the centres, six faces' normals, and nine pairs of edges.
    for axis in range(16):
        if axis == 0:
            x, y, z = dx, dy, dz
        elif axis < 7:
            side, k = -1 - (axis - 1) // 3, (axis - 1) % 3
            x, y, z = frames[side, 0, k], frames[side, 1, k], frames[side, 2, k]
        elif widest > 4 * CLEARANCE:
            break
        else:
            i, k = (axis - 7) // 3, (axis - 7) % 3
            x = frames[-2, 1, i] * frames[-1, 2, k] - frames[-2, 2, i] * frames[-1, 1, k]
            y = frames[-2, 2, i] * frames[-1, 0, k] - frames[-2, 0, i] * frames[-1, 2, k]
            z = frames[-2, 0, i] * frames[-1, 1, k] - frames[-2, 1, i] * frames[-1, 0, k]
        length, apart = np.sqrt(x * x + y * y + z * z), abs(x * dx + y * dy + z * dz)
        for k in range(3):
            apart -= boxes[a, k, 4] * abs(x * frames[-2, 0, k] + y * frames[-2, 1, k] + z * frames[-2, 2, k])
            apart -= boxes[b, k, 4] * abs(x * frames[-1, 0, k] + y * frames[-1, 1, k] + z * frames[-1, 2, k])
        if length > 1e-6:
            widest = max(widest, apart / length)
        if widest >= min(enough, FAR):
            break
    return widest
