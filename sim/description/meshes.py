"""Shapes as triangles, and as clouds of points on their surface."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh

from curriculum.errors import InputError
from curriculum.space import Array
from sim.description.files import MAX_MESH_MB, check_size
from sim.description.tree import Mesh, Shape

SURFACE_POINTS = 6000
"""Sampled on each link besides its vertices, because a long triangle has no vertex in its middle."""

# It reports textures that it cannot find, and none is used here.
logging.getLogger("trimesh").setLevel(logging.ERROR)


def read_mesh(path: Path, scale: Array) -> Mesh:
    """All the objects in a file, in metres."""
    check_size(path, MAX_MESH_MB)
    try:
        scene = trimesh.load_scene(path, process=False, skip_materials=True)
        # COLLADA states its own unit, which ROS honours. It ignores the file's up axis, and so does this.
        units = next((part.units for part in scene.geometry.values() if part.units), "meters")
        mesh = scene.to_mesh()
        vertices = mesh.vertices * scale * trimesh.units.unit_conversion(units, "meters")
    except Exception as error:  # Each format's parser fails in its own way.
        raise InputError(f"{path} cannot be read as a mesh ({error}).") from None
    if not len(mesh.faces) or not np.isfinite(vertices).all():
        raise InputError(f"{path} holds no triangles, or holds numbers that are not finite.")
    return np.asarray(vertices), np.asarray(mesh.faces)


def primitive(kind: str, size: Array) -> Mesh:
    """A box, cylinder, capsule or ellipsoid about the origin, that fills a box of `size` (3,). Axes lie along z."""
    if kind == "capsule":
        mesh, size = trimesh.creation.capsule(max(size[2] - size[0], 0), size[0] / 2), np.ones(3)
    elif kind == "cylinder":
        mesh = trimesh.creation.cylinder(0.5, 1)
    else:
        mesh = trimesh.creation.box() if kind == "box" else trimesh.creation.icosphere(2, 0.5)
    return np.asarray(mesh.vertices * size), np.asarray(mesh.faces)


def moved(points: Array, pose: Array) -> Array:
    """Points (..., 3) through a (4, 4) or (3, 4) transform."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def merge(shapes: Sequence[Shape]) -> Mesh:
    """In their link's frame."""
    meshes = [shape.load() for shape in shapes]
    firsts = np.cumsum([0] + [len(vertices) for vertices, _ in meshes])
    return (
        np.concatenate([moved(mesh[0], shape.pose) for mesh, shape in zip(meshes, shapes, strict=True)]),
        np.concatenate([mesh[1] + first for mesh, first in zip(meshes, firsts, strict=False)]),
    )


def cloud(mesh: Mesh) -> Array:
    """(M, 3): the vertices that triangles use, and points spread over the surface."""
    vertices, faces = mesh
    surface = trimesh.sample.sample_surface(trimesh.Trimesh(vertices, faces, process=False), SURFACE_POINTS, seed=0)[0]
    return np.concatenate([surface, vertices[np.bincount(faces.ravel(), minlength=len(vertices)) > 0]])
