"""Batched forward and inverse kinematics of the tool, compiled with Numba.

A pose is (3, 4): rotation, then position in metres, in the arm's root frame. An arm has J joints and
K links, and K exceeds J only where a joint mimics another.
"""

import numpy as np
from numba import njit

from curriculum.space import Array
from sim.arm import Arm, from_rpy, transform
from sim.scene import Tool

GRAVITY = 9.81
"""m/s^2, along the root frame's -z."""
DAMPING = 1e-4
"""Keeps steps bounded near singular poses."""
SETTLED = 1e-10
"""A squared pose error (m^2 + rad^2) that is not worth a step."""
YIELDING = 5e-5
"""m^2 / rad^2: the weight of an orientation that gives way to position."""
QUICK = {"afn", "arcp", "contract", "reassoc"}
"""The fast-math flags that still let NaN and infinity through."""
INSET = 0.02
"""Radians by which solutions stay inside the limits, so that a servo that sags is not outside them."""
MARGIN, CUSHION = 0.4, 5.0
"""Within this many radians of a limit, a leaning tool gives way that many times more readily."""


class Chain:
    def __init__(self, arm: Arm, tool: Tool | None = None) -> None:
        """Without a tool, the chain ends in the tip's own frame."""
        end = arm.tip_origin.matrix()
        if tool:
            end = end @ transform(tool.offset, arm.tool_axes @ from_rpy((0, 0, tool.yaw)))
        self.origins = np.array([link.origin.matrix() for link in arm.links] + [end])[:, :3].copy()
        """(K + 1, 3, 4): each link in the one before it, then the tool in the last."""
        drives = [(link.joint, link.ratio * (not link.slides), link.ratio * link.slides) for link in arm.links]
        self.drives = np.array([*drives, (0, 0, 0)], float)
        """(K + 1, 3): the joint that moves each, and how far it turns and slides for a unit of that joint."""
        self._arm = arm
        # Nimble joints take a larger share of a motion, so that all near their limits together.
        agility = arm.limit("velocity") * arm.limit("acceleration")
        lower, upper = arm.limit("lower"), arm.limit("upper")
        inset = np.minimum(INSET, (upper - lower) / 100)
        self._joints = np.array([lower + inset, upper - inset, DAMPING * agility.max() / agility])
        self._masses = np.array([link.inertial.mass for link in arm.links])
        self._coms = np.array([link.inertial.com for link in arm.links])

    def frames(self, q: Array) -> Array:
        """(N, J) -> (N, K + 1, 3, 4): the pose of every link, then the tool."""
        return _frames(self.origins, self.drives, q)

    def tool(self, q: Array, active: Array, out: Array) -> None:
        """Write the tool's pose at q (N, J) into the active (N,) rows of out (N, 3, 4)."""
        _tool(self.origins, self.drives, q, active, out)

    def toward(self, q: Array, poses: Array, active: Array, out: Array, rest: Array, lean: float = 0.0) -> None:
        """Write into the active (N,) rows of out those of q (N, J), moved to put the tool at nearby poses (N, 3, 4).

        With `lean` above 0 only the position is firm. The orientation then competes with staying near
        the joint positions `rest` (J,), which count `lean` times as much.
        """
        _toward(self.origins, self.drives, self._joints, rest, lean, q, poses, active, out)

    def solve(self, start: Array, poses: Array, rest: Array | None = None, lean: float = 0.0) -> Array:
        """(N, J): as near to poses (N, 3, 4) as small steps from start (N, J) lead."""
        q, active = np.array(start, float, order="C"), np.ones(len(start), bool)
        nearer, rest, poses = np.empty_like(q), q[0].copy() if rest is None else rest, np.array(poses, float, order="C")
        for _ in range(200):
            self.toward(q, poses, active, nearer, rest, lean)
            active = np.abs(nearer - q).max(1) > 1e-7
            if not active.any():
                break
            q += np.clip(nearer - q, -0.1, 0.1)
        return q

    def misses(self, q: Array, poses: Array) -> tuple[Array, Array]:
        """Metres (N,) and radians (N,) between the tool at q (N, J) and poses (N, 3, 4)."""
        tool = self.frames(q)[:, -1]
        cosine = (np.sum(tool[..., :3] * poses[..., :3], (1, 2)) - 1) / 2
        return np.linalg.norm(tool[..., 3] - poses[..., 3], axis=1), np.arccos(np.clip(cosine, -1, 1))

    def jacobian(self, q: Array, link: int = -1) -> Array:
        """(6, J) at q (J,): the linear, then angular velocity of a link's centre of mass, or of the tool."""
        frames, jacobian = self.frames(q[None])[0], np.empty((6, len(q)))
        if link >= 0:
            frames = np.array([*frames[: link + 1], frames[link] @ transform(self._coms[link])])
        _jacobian(frames, self.drives, len(q), jacobian)
        return jacobian

    def mass_matrix(self, q: Array) -> Array:
        """(J, J) at q (J,)."""
        total = np.zeros((len(q), len(q)))
        for k, (link, frame) in enumerate(zip(self._arm.links, self.frames(q[None])[0], strict=False)):
            linear, angular = np.split(self.jacobian(q, k), 2)
            own = frame[:, :3].T @ angular
            total += link.inertial.mass * linear.T @ linear + own.T @ link.inertial.inertia @ own
        return total

    def gravity_torque(self, motion: Array) -> Array:
        """(N, K) N m or N that hold the unloaded links still, given each link's own motion (N, K)."""
        return _gravity_torque(self.origins, self.drives, self._masses, self._coms, motion)


@njit(cache=True, inline="always")
def place(origins: Array, drives: Array, q: Array, frames: Array) -> None:
    """Fill frames (K + 1, 3, 4) for one pose q (J,)."""
    for k in range(len(origins)):
        value = q[int(drives[k, 0])]
        angle, shift = value * drives[k, 1], value * drives[k, 2]
        cos, sin = (np.cos(angle), np.sin(angle)) if angle != 0 else (1.0, 0.0)
        for row in range(3):
            if k == 0:
                x, y, z, p = origins[0, row, 0], origins[0, row, 1], origins[0, row, 2], origins[0, row, 3]
            else:
                a, b, c = frames[k - 1, row, 0], frames[k - 1, row, 1], frames[k - 1, row, 2]
                x = a * origins[k, 0, 0] + b * origins[k, 1, 0] + c * origins[k, 2, 0]
                y = a * origins[k, 0, 1] + b * origins[k, 1, 1] + c * origins[k, 2, 1]
                z = a * origins[k, 0, 2] + b * origins[k, 1, 2] + c * origins[k, 2, 2]
                p = a * origins[k, 0, 3] + b * origins[k, 1, 3] + c * origins[k, 2, 3] + frames[k - 1, row, 3]
            frames[k, row, 0] = cos * x + sin * y
            frames[k, row, 1] = cos * y - sin * x
            frames[k, row, 2] = z
            frames[k, row, 3] = p + shift * z


@njit(cache=True)
def _frames(origins: Array, drives: Array, q: Array) -> Array:
    frames = np.empty((len(q), len(origins), 3, 4))
    for n in range(len(q)):
        place(origins, drives, q[n], frames[n])
    return frames


@njit(cache=True, fastmath=QUICK)
def _tool(origins: Array, drives: Array, q: Array, active: Array, out: Array) -> None:
    frames = np.empty_like(origins)
    for n in range(len(q)):
        if active[n]:
            place(origins, drives, q[n], frames)
            for row in range(3):
                for column in range(4):
                    out[n, row, column] = frames[-1, row, column]


@njit(cache=True)
def _gravity_torque(origins: Array, drives: Array, masses: Array, coms: Array, motion: Array) -> Array:
    torque, frames, own = np.empty_like(motion), np.empty_like(origins), np.zeros_like(drives)
    for k in range(len(masses)):
        own[k, 0], own[k, 1], own[k, 2] = k, drives[k, 1] != 0, drives[k, 2] != 0
    for n in range(len(motion)):
        place(origins, own, motion[n], frames)
        mass = moment_x = moment_y = 0.0
        for k in range(len(masses) - 1, -1, -1):
            f, c = frames[k], coms[k]
            mass += masses[k]
            moment_x += masses[k] * (f[0, 0] * c[0] + f[0, 1] * c[1] + f[0, 2] * c[2] + f[0, 3])
            moment_y += masses[k] * (f[1, 0] * c[0] + f[1, 1] * c[1] + f[1, 2] * c[2] + f[1, 3])
            turning = f[0, 2] * (moment_y - mass * f[1, 3]) - f[1, 2] * (moment_x - mass * f[0, 3])
            torque[n, k] = GRAVITY * (own[k, 1] * turning + own[k, 2] * mass * f[2, 2])
    return torque


@njit(cache=True, inline="always")
def _jacobian(frames: Array, drives: Array, joints: int, jacobian: Array) -> None:
    """Of the last of the frames."""
    for j in range(joints):
        for a in range(6):
            jacobian[a, j] = 0
    for k in range(len(frames) - 1):
        j, turn, slide = int(drives[k, 0]), drives[k, 1], drives[k, 2]
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            lever_b, lever_c = frames[-1, b, 3] - frames[k, b, 3], frames[-1, c, 3] - frames[k, c, 3]
            jacobian[a, j] += turn * (frames[k, b, 2] * lever_c - frames[k, c, 2] * lever_b) + slide * frames[k, a, 2]
            jacobian[a + 3, j] += turn * frames[k, a, 2]


@njit(cache=True, error_model="numpy", fastmath=QUICK)
def _toward(
    origins: Array,
    drives: Array,
    joints: Array,
    rest: Array,
    lean: float,
    start: Array,
    poses: Array,
    active: Array,
    q: Array,
) -> None:
    """Two steps of weighted, damped least squares: one leaves millimetres at full speed."""
    count, firmness = start.shape[1], YIELDING if lean else 1.0
    # The error is kept as the Jacobian's last column.
    frames, jacobian = np.empty_like(origins), np.empty((6, count + 1))
    step, stop, normal = np.empty(count), np.empty(count), np.empty((count, count))
    for n in np.flatnonzero(active):
        for j in range(count):
            q[n, j] = start[n, j]
        for _ in range(2):
            place(origins, drives, q[n], frames)
            size = 0.0
            for a in range(3):
                b, c = (a + 1) % 3, (a + 2) % 3
                jacobian[a, count] = poses[n, a, 3] - frames[-1, a, 3]
                jacobian[a + 3, count] = 0.0
                for k in range(3):
                    jacobian[a + 3, count] += (
                        frames[-1, b, k] * poses[n, c, k] - frames[-1, c, k] * poses[n, b, k]
                    ) / 2
                size += jacobian[a, count] ** 2 + jacobian[a + 3, count] ** 2
            if size < SETTLED:
                break
            _jacobian(frames, drives, count, jacobian)
            for j in range(count):
                stop[j] = np.nan
            for _ in range(3):
                for i in range(count):
                    for j in range(i + 1):
                        normal[i, j] = _dot(jacobian, i, j, firmness)
                    here, margin = q[n, i], min(MARGIN, (joints[1, i] - joints[0, i]) / 6)
                    inward = min(max(here, joints[0, i] + margin), joints[1, i] - margin) - here
                    pull = lean * (rest[i] - here + CUSHION * inward)
                    step[i] = _dot(jacobian, i, count, firmness) + firmness * pull
                    normal[i, i] += firmness * (lean * (1 + CUSHION * (inward != 0)) + joints[2, i])
                    if stop[i] == stop[i]:
                        normal[i, i], step[i] = normal[i, i] + 1e6, 1e6 * (stop[i] - here)
                _solve_in_place(normal, step)
                # A joint that would pass its limit stops there, and the others make up for it.
                again = False
                for j in range(count):
                    if stop[j] != stop[j] and not joints[0, j] <= q[n, j] + step[j] <= joints[1, j]:
                        stop[j], again = joints[int(step[j] > 0), j], abs(step[j]) < np.inf
                if not again:
                    break
            for j in range(count):
                moved, lower, upper = q[n, j] + step[j], joints[0, j], joints[1, j]
                # Comparisons let NaN through, to be refused by the limiter; min and max would hide it.
                q[n, j] = lower if moved < lower else upper if moved > upper else moved


@njit(cache=True, inline="always")
def _dot(m: Array, i: int, j: int, firmness: float) -> float:
    """Of two columns, with the rows of rotation weighted."""
    rotation = m[3, i] * m[3, j] + m[4, i] * m[4, j] + m[5, i] * m[5, j]
    return m[0, i] * m[0, j] + m[1, i] * m[1, j] + m[2, i] * m[2, j] + firmness * rotation


@njit(cache=True, error_model="numpy", forceinline=True, fastmath=QUICK)
def _solve_in_place(matrix: Array, vector: Array) -> None:
    """Elimination on the lower triangle of a small positive definite matrix: a LAPACK call costs more."""
    size = len(vector)
    for a in range(size):
        matrix[a, a] = 1.0 / matrix[a, a]
        for b in range(a + 1, size):
            factor = matrix[b, a] * matrix[a, a]
            vector[b] -= factor * vector[a]
            for c in range(a + 1, b + 1):
                matrix[b, c] -= factor * matrix[c, a]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            vector[a] -= matrix[b, a] * vector[b]
        vector[a] *= matrix[a, a]
