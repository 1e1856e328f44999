"""Training's renderer. It finds once what each sample of a picture shows, and shades that in two ways."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numba import njit

from curriculum.space import Array
from sim.raster import fill

FINE = 2
"""Samples along each side of a pixel."""
NEAR, FAR = 0.05, 3.0
"""Of what is drawn, in units of the distance to the work."""
TEXELS = 128
CANONICAL = ((0.15, 0.15, 0.2), (0.35, 0.75, 0.45))
"""The colours of the background and the arm. The object's is given."""


class Meshes(NamedTuple):
    """Convex parts: the arm's, then the object, then the distractors."""

    vertices: Array
    owners: Array
    """(V,) the part of each vertex."""
    faces: Array
    """(F, 3), anticlockwise from outside, in the order of their parts."""
    arm: int
    """How many parts the arm has."""


SHOT = np.dtype(
    [
        # Root frame. The zoom is the focal length in half widths of the picture.
        ("position", float, 3),
        ("rotation", float, (3, 3)),
        ("zoom", float),
        ("distance", float),
        # Its height, then its least and greatest x and y.
        ("table", float, 5),
        # The way to it, its colour, the colour of the light from all around, and how much of it a shadow takes.
        ("light", float, 3),
        ("direct", float, 3),
        ("ambient", float, 3),
        ("shadow", float),
        ("gloss", float),
        # The object's in the canonical image.
        ("colour", float, 3),
    ],
    align=True,
)
MATERIAL = np.dtype(
    # A colour, plus two patterns, each with a map from metres to texels and a colour for its values.
    [("colour", "f4", 3), ("pattern", "i4", 2), ("map", "f4", (2, 2, 4)), ("tint", "f4", (2, 3))],
    align=True,
)


def patterns(rng: np.random.Generator, count: int = 96) -> Array:
    """(count, TEXELS, TEXELS) about 0: clouds, checks, stripes, and heaps of plain shapes."""
    made, (x, y) = np.zeros((count, TEXELS, TEXELS), np.float32), np.indices((TEXELS, TEXELS))
    for number, pattern in enumerate(made):
        width = 2 ** rng.integers(1, 5)
        if number % 6 < 2:
            roughness = rng.uniform(-1, 0.3)
            for cells in (4, 8, 16, 32, 64):
                noise = rng.standard_normal((cells, cells)) * cells**roughness
                pattern += cv2.resize(noise, pattern.shape, interpolation=cv2.INTER_CUBIC)
        elif number % 6 == 2:
            pattern += (x // width + y // width * rng.integers(2)) % rng.integers(2, 5) == 0
        else:
            for _ in range(rng.integers(8, 300)):
                corners = rng.integers(TEXELS, size=2) + rng.integers(-width, width + 1, (rng.integers(2, 6), 2)) * 2
                level = (rng.standard_normal(),)
                if rng.random() < 0.3:
                    cv2.ellipse(pattern, (corners[0].tolist(), rng.uniform(1, 3 * width, 2).tolist(), 0), level, -1)
                else:
                    cv2.fillPoly(pattern, [corners.astype(np.int32)], level)
    made -= made.mean((1, 2), keepdims=True)
    return made / made.std((1, 2), keepdims=True)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def paint(
    meshes: Meshes, poses: Array, shots: Array, materials: Array, texels: Array, images: Array, depths: Array
) -> None:
    """Fill images (N, 3, S, S, 3), randomized, canonical and mask, 0 to 1; and depths (N, S, S).

    poses (N, P, 4, 4) place and stretch the parts. materials (N, P + 2) are theirs, the table's and the floor's.
    """
    side, count = FINE * depths.shape[1], len(meshes.faces)
    shown, shade = np.empty((2, side, side), np.int32), np.empty((side, side), np.int32)
    nearness = np.empty((3, side, side), np.float32)
    seen, normals = np.empty_like(meshes.vertices), np.empty((count, 3))
    triangles, labels = np.empty((2, count, 3, 3)), np.empty((2, count), np.int32)
    owners, flat = meshes.owners[meshes.faces[:, 0]], texels.ravel()
    for n in range(len(shots)):
        shot = shots[n]
        for v, vertex in enumerate(meshes.vertices):
            pose = poses[n, meshes.owners[v]]
            for axis in range(3):
                seen[v, axis] = _dot(pose[axis], vertex) + pose[axis, 3] - shot.position[axis]
        real, drawn, cast = _project(shot, seen, meshes.faces, owners > meshes.arm, side, normals, triangles, labels)
        shown[0], shade[:], nearness[:] = -1, -1, 0
        fill(triangles[0, :real], labels[0], shown[0], nearness[0])
        shown[1], nearness[1] = shown[0], nearness[0]
        fill(triangles[0, real:drawn], labels[0, real:], shown[1], nearness[1])
        fill(triangles[1, :cast], labels[1], shade, nearness[2])
        _shade(shot, materials[n], flat, shown, nearness, shade, normals, owners, meshes.arm, images[n], depths[n])


@njit(cache=True, inline="always")
def _dot(a: Array, b: Array) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _project(
    shot: Any, seen: Array, faces: Array, clutter: Array, side: int, normals: Array, triangles: Array, labels: Array
) -> tuple[int, int, int]:
    """Fill triangles (2, F, 3, 3) with the faces in view and their shadows. `seen` is from the camera's position.

    Returns how many faces are not clutter, how many there are in all, and how many shadows.
    """
    pixels, point, counts, real = np.empty((2, len(seen), 3)), np.empty(3), np.zeros(2, np.int64), 0
    for v in range(len(seen)):
        drop = max(seen[v, 2] + shot.position[2] - shot.table[0], 0) / shot.light[2]
        for layer in range(2):
            for axis in range(3):
                point[axis] = seen[v, axis] - layer * drop * shot.light[axis]
            depth = _dot(point, shot.rotation[:, 2])
            pixels[layer, v, 2] = 1 / depth if depth > NEAR * shot.distance else 0
            for axis in range(2):
                across = shot.zoom * _dot(point, shot.rotation[:, axis]) * pixels[layer, v, 2]
                pixels[layer, v, axis] = (across + 1) * side / 2 - 0.5
    for f in range(len(faces)):
        a, b, c = seen[faces[f, 0]], seen[faces[f, 1]], seen[faces[f, 2]]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            point[axis] = (b[i] - a[i]) * (c[j] - a[j]) - (b[j] - a[j]) * (c[i] - a[i])
        length = math.sqrt(_dot(point, point)) + 1e-12
        for axis in range(3):
            normals[f, axis] = point[axis] / length
        for layer in range(2):
            wanted = _dot(point, shot.light) > 0 and shot.shadow > 0 if layer else _dot(point, a) < 0
            for corner in range(3):
                wanted = wanted and pixels[layer, faces[f, corner], 2] > 0
                for axis in range(3):
                    triangles[layer, counts[layer], corner, axis] = pixels[layer, faces[f, corner], axis]
            labels[layer, counts[layer]] = f
            counts[layer] += wanted
        real = real if clutter[f] else counts[0]
    return real, counts[0], counts[1]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shade(
    shot: Any,
    materials: Array,
    texels: Array,
    shown: Array,
    nearness: Array,
    shade: Array,
    normals: Array,
    owners: Array,
    arm: int,
    images: Array,
    depths: Array,
) -> None:
    side, share, turn, (ox, oy, oz) = len(shade), 1 / FINE**2, shot.rotation, shot.position
    halfway = shot.light - turn[:, 2]
    halfway /= math.sqrt(_dot(halfway, halfway))
    # For each face, and last for the ground: the canonical colour, the light on it, and its glint.
    kinds, tones = np.zeros(len(normals) + 1, np.int64), np.zeros((len(normals) + 1, 5))
    tones[-1, :3], tones[-1, 3] = CANONICAL[0], shot.light[2]
    for f, normal in enumerate(normals):
        kinds[f], lit = 1 + (owners[f] == arm), 0.8 + 0.2 * normal[2] + 0.15 * _dot(normal, turn[:, 0])
        for channel in range(3):
            own = shot.colour[channel] * (1 if channel else lit)
            tones[f, channel] = own if kinds[f] == 2 else lit * CANONICAL[1][channel]
        tones[f, 3], tones[f, 4] = max(_dot(normal, shot.light), 0), shot.gloss * max(_dot(normal, halfway), 0) ** 8
    # Plain numbers, since a slice or a record's field inside the loop costs more than all of its arithmetic.
    (height, x0, x1, y0, y1), (ar, ag, ab), (dr, dg, db) = shot.table, shot.ambient, shot.direct
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = turn
    pitch, far, dim, per_depth = 2 / side / shot.zoom, FAR * shot.distance, 1 - shot.shadow, share / shot.distance
    for row, column in np.ndindex(depths.shape):
        red = green = blue = first = second = third = depth_sum = arms = objects = 0.0
        for sample in range(FINE**2):
            y, x = np.uint32(FINE * row + sample // FINE), np.uint32(FINE * column + sample % FINE)
            right, down = (x + 0.5 - side / 2) * pitch, (y + 0.5 - side / 2) * pitch
            rx, ry, rz = xx * right + xy * down + xz, yx * right + yy * down + yz, zx * right + zy * down + zz
            ground = min((oz - height) / max(-rz, 1e-6), far)

            face, depth = np.uint32(len(normals)), ground
            if nearness[0, y, x] * ground > 1:
                face, depth = np.uint32(shown[0, y, x]), 1 / nearness[0, y, x]
                arms, objects = arms + (kinds[face] == 1), objects + (kinds[face] == 2)
            first, second, third = first + tones[face, 0], second + tones[face, 1], third + tones[face, 2]
            depth_sum += depth

            solid = nearness[1, y, x] * ground > 1
            face, depth = (
                (np.uint32(shown[1, y, x]), 1 / nearness[1, y, x]) if solid else (np.uint32(len(normals)), ground)
            )
            lit, glint = tones[face, 3] * (dim if not solid and shade[y, x] >= 0 else 1), tones[face, 4]
            px, py, pz = ox + depth * rx, oy + depth * ry, oz + depth * rz
            m = materials[np.uint32(owners[face] if solid else len(materials) - 1 - (x0 < px < x1 and y0 < py < y1))]
            a, b = texels[_texel(m, 0, px, py, pz)], texels[_texel(m, 1, px, py, pz)]
            red += min(_colour(m, 0, a, b) * (ar + lit * dr) + glint, 1.0)
            green += min(_colour(m, 1, a, b) * (ag + lit * dg) + glint, 1.0)
            blue += min(_colour(m, 2, a, b) * (ab + lit * db) + glint, 1.0)
        depths[row, column] = per_depth * depth_sum
        for image, sums in enumerate(
            ((red, green, blue), (first, second, third), (FINE**2 - arms - objects, arms, objects))
        ):
            for channel in range(3):
                images[image, row, column, channel] = share * sums[channel]


@njit(cache=True, fastmath=True)
def _colour(material: Any, channel: int, a: float, b: float) -> float:
    return min(max(material.colour[channel] + a * material.tint[0, channel] + b * material.tint[1, channel], 0.0), 1.0)


@njit(cache=True, fastmath=True)
def _texel(material: Any, layer: int, x: float, y: float, z: float) -> np.uint32:
    """Its place among all the patterns' texels."""
    to = material.map
    row = int(to[layer, 0, 0] * x + to[layer, 0, 1] * y + to[layer, 0, 2] * z + to[layer, 0, 3]) & (TEXELS - 1)
    column = int(to[layer, 1, 0] * x + to[layer, 1, 1] * y + to[layer, 1, 2] * z + to[layer, 1, 3]) & (TEXELS - 1)
    return np.uint32((material.pattern[layer] * TEXELS + row) * TEXELS + column)
