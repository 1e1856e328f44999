"""Batched forward and inverse kinematics of the tool, compiled with Numba.

A pose is (3, 4): rotation, then position in metres, in the arm's root frame.
"""

import numpy as np
from numba import njit

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import Arm, Vector

GRAVITY = 9.81
"""m/s^2, along the root frame's -z."""
DAMPING = 1e-4
"""Keeps steps bounded near singular poses."""
SETTLED = 1e-10
"""A squared pose error (m^2 + rad^2) that is not worth a step."""


class Chain:
    def __init__(self, arm: Arm, tool_offset: Vector) -> None:
        tool = arm.tip_origin.matrix()
        tool[:3, 3] += tool[:3, :3] @ tool_offset
        self.origins = np.array([joint.origin.matrix() for joint in arm.joints] + [tool])[:, :3].copy()
        """(J + 1, 3, 4): each joint in the one before it, then the tool in the last."""
        self._lower, self._upper = arm.limit("lower"), arm.limit("upper")
        # Nimble joints take a larger share of a motion, so that all near their limits together.
        agility = arm.limit("velocity") * arm.limit("acceleration")
        self._weights = agility / agility.max()
        self._masses = np.array([joint.inertial.mass for joint in arm.joints])
        self._coms = np.array([joint.inertial.com for joint in arm.joints])

    def frames(self, q: Array) -> Array:
        """(N, J) rad -> (N, J + 1, 3, 4): the pose of every joint, then the tool."""
        return _frames(self.origins, q)

    def tool(self, q: Array, active: Array, out: Array) -> None:
        """Write the tool's pose at q (N, J) into the active (N,) rows of out (N, 3, 4)."""
        _tool(self.origins, q, active, out)

    def toward(self, q: Array, poses: Array, active: Array, out: Array) -> None:
        """Write into the active (N,) rows of out those of q (N, J), moved to put the tool at nearby poses (N, 3, 4)."""
        _toward(self.origins, self._weights, self._lower, self._upper, q, poses, active, out)

    def solve(self, start: Array, pose: Array) -> Array:
        """(J,): joint positions that put the tool at pose (3, 4), found from start (J,)."""
        q, active = start[None].astype(float), np.ones(1, bool)
        nearer = np.empty_like(q)
        for _ in range(200):
            self.toward(q, pose[None], active, nearer)
            q += np.clip(nearer - q, -0.1, 0.1)
        if np.abs(self.frames(q)[0, -1] - pose).max() > 1e-3:
            raise InputError(
                f"The tool cannot reach {pose[:, 3].round(3).tolist()} m in the root frame. "
                "Check scene.table.height and scene.tool."
            )
        return q[0]

    def gravity_torque(self, q: Array) -> Array:
        """(N, J) rad -> (N, J) N m that hold the unloaded arm still."""
        return _gravity_torque(self.origins, self._masses, self._coms, q)


@njit(cache=True, inline="always")
def place(origins: Array, q: Array, frames: Array) -> None:
    """Fill frames (J + 1, 3, 4) for one pose q (J,)."""
    joints = len(q)
    for j in range(joints + 1):
        cos, sin = (np.cos(q[j]), np.sin(q[j])) if j < joints else (1.0, 0.0)
        for row in range(3):
            if j == 0:
                x, y, z, p = origins[0, row, 0], origins[0, row, 1], origins[0, row, 2], origins[0, row, 3]
            else:
                a, b, c = frames[j - 1, row, 0], frames[j - 1, row, 1], frames[j - 1, row, 2]
                x = a * origins[j, 0, 0] + b * origins[j, 1, 0] + c * origins[j, 2, 0]
                y = a * origins[j, 0, 1] + b * origins[j, 1, 1] + c * origins[j, 2, 1]
                z = a * origins[j, 0, 2] + b * origins[j, 1, 2] + c * origins[j, 2, 2]
                p = a * origins[j, 0, 3] + b * origins[j, 1, 3] + c * origins[j, 2, 3] + frames[j - 1, row, 3]
            frames[j, row, 0] = cos * x + sin * y
            frames[j, row, 1] = cos * y - sin * x
            frames[j, row, 2] = z
            frames[j, row, 3] = p


@njit(cache=True)
def _frames(origins: Array, q: Array) -> Array:
    frames = np.empty((len(q), len(origins), 3, 4))
    for n in range(len(q)):
        place(origins, q[n], frames[n])
    return frames


@njit(cache=True)
def _tool(origins: Array, q: Array, active: Array, out: Array) -> None:
    frames = np.empty_like(origins)
    for n in range(len(q)):
        if active[n]:
            place(origins, q[n], frames)
            for row in range(3):
                for column in range(4):
                    out[n, row, column] = frames[-1, row, column]


@njit(cache=True)
def _gravity_torque(origins: Array, masses: Array, coms: Array, q: Array) -> Array:
    torque, frames = np.empty_like(q), np.empty_like(origins)
    for n in range(len(q)):
        place(origins, q[n], frames)
        mass = moment_x = moment_y = 0.0
        for j in range(len(masses) - 1, -1, -1):
            f, c = frames[j], coms[j]
            mass += masses[j]
            moment_x += masses[j] * (f[0, 0] * c[0] + f[0, 1] * c[1] + f[0, 2] * c[2] + f[0, 3])
            moment_y += masses[j] * (f[1, 0] * c[0] + f[1, 1] * c[1] + f[1, 2] * c[2] + f[1, 3])
            torque[n, j] = GRAVITY * (f[0, 2] * (moment_y - mass * f[1, 3]) - f[1, 2] * (moment_x - mass * f[0, 3]))
    return torque


@njit(cache=True, error_model="numpy")
def _toward(
    origins: Array, weights: Array, lower: Array, upper: Array, start: Array, poses: Array, active: Array, q: Array
) -> None:
    """Two steps of weighted, damped least squares: one leaves millimetres at full speed."""
    joints = start.shape[1]
    frames, jacobian = np.empty_like(origins), np.empty((6, joints))
    error, normal = np.empty(6), np.empty((6, 6))
    for n in np.flatnonzero(active):
        for j in range(joints):
            q[n, j] = start[n, j]
        for _ in range(2):
            place(origins, q[n], frames)
            size = 0.0
            for a in range(3):
                b, c = (a + 1) % 3, (a + 2) % 3
                error[a] = poses[n, a, 3] - frames[-1, a, 3]
                error[a + 3] = 0.0
                for k in range(3):
                    error[a + 3] += (frames[-1, b, k] * poses[n, c, k] - frames[-1, c, k] * poses[n, b, k]) / 2
                size += error[a] ** 2 + error[a + 3] ** 2
            if size < SETTLED:
                break
            for a in range(3):
                b, c = (a + 1) % 3, (a + 2) % 3
                for j in range(joints):
                    lever_b, lever_c = frames[-1, b, 3] - frames[j, b, 3], frames[-1, c, 3] - frames[j, c, 3]
                    jacobian[a, j] = frames[j, b, 2] * lever_c - frames[j, c, 2] * lever_b
                    jacobian[a + 3, j] = frames[j, a, 2]
            for a in range(6):
                for b in range(a + 1):
                    total = DAMPING if a == b else 0.0
                    for j in range(joints):
                        total += jacobian[a, j] * weights[j] * jacobian[b, j]
                    normal[a, b] = total
            _solve_in_place(normal, error)
            for j in range(joints):
                step = 0.0
                for a in range(6):
                    step += jacobian[a, j] * error[a]
                moved = q[n, j] + weights[j] * step
                # Comparisons let NaN through, to be refused by the limiter; min and max would hide it.
                q[n, j] = lower[j] if moved < lower[j] else upper[j] if moved > upper[j] else moved


@njit(cache=True, inline="always", error_model="numpy")
def _solve_in_place(matrix: Array, vector: Array) -> None:
    """Elimination on the lower triangle of a positive definite 6x6: a LAPACK call costs more."""
    for a in range(6):
        matrix[a, a] = 1.0 / matrix[a, a]
        for b in range(a + 1, 6):
            factor = matrix[b, a] * matrix[a, a]
            vector[b] -= factor * vector[a]
            for c in range(a + 1, b + 1):
                matrix[b, c] -= factor * matrix[c, a]
    for a in range(5, -1, -1):
        for b in range(a + 1, 6):
            vector[a] -= matrix[b, a] * vector[b]
        vector[a] *= matrix[a, a]
