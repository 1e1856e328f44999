"""Each link's surface and inertia, as they can be believed."""

from collections import Counter

import numpy as np

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import Inertial
from sim.description import inertia
from sim.description.boxes import enclose
from sim.description.meshes import cloud, merge, moved, primitive
from sim.description.settings import LinkSettings
from sim.description.tree import Tree


def surfaces(tree: Tree, settings: dict[str, LinkSettings]) -> tuple[dict[str, Array], list[str]]:
    """Points (M, 3) on each link that has a shape, in its frame; and the links whose shapes are lost."""
    clouds: dict[str, Array] = {}
    lost, undrawn = [], []
    for name, link in tree.links.items():
        undrawn += [(name, shape.missing) for shape in link.visuals if shape.missing][:1]
        if (boxes := settings.get(name, LinkSettings()).boxes) is not None:
            parts = [moved(cloud(primitive("box", np.array(box.size))), box.matrix()) for box in boxes]
            clouds |= {name: np.stack(parts, 1).reshape(-1, 3)} if parts else {}
            continue
        problem = ""
        for shapes in filter(None, (link.collisions, link.visuals)):
            try:
                clouds[name] = cloud(merge(shapes))
                break
            except InputError as error:
                problem = problem or str(error)
        if problem:
            stand_in = "Its visual shape is used instead." if name in clouds else "Its shape is guessed."
            tree.notes.append(f"Link {name}: {problem} {stand_in}")
            lost += [name] * (name not in clouds)
    if undrawn:
        names = ", ".join(name for name, _ in undrawn)
        tree.notes.append(f"The visual meshes of {names} will not be drawn. The first: {undrawn[0][1]}")
    return clouds, lost


def inertias(
    tree: Tree, links: list[str], settings: dict[str, LinkSettings], clouds: dict[str, Array]
) -> dict[str, Inertial]:
    """For the given links, each in its own frame."""
    stated = {name: tree.links[name].inertial or inertia.NOTHING for name in links}
    # Links of different mass cannot share one inertia.
    shared = Counter(tensor for tensor, _ in {(_moments(part), part.mass) for part in stated.values() if part.mass})
    parts, placeholders = {}, []
    for name, part in stated.items():
        given = settings.get(name, LinkSettings())
        mass = part.mass if given.mass is None else given.mass
        tensor = np.multiply(part.inertia, mass / (part.mass or 1))
        if given.inertia:
            tensor = np.array(inertia.symmetric(given.inertia))
        elif mass and name in clouds:
            # No part of a link is further from its centre of mass than the link is long.
            too_big = np.trace(tensor) > 2 * mass * np.square(np.ptp(clouds[name], axis=0)).sum()
            if too_big or shared[_moments(part)] > 2 or not tensor.any():
                tensor = np.array(inertia.of_boxes(enclose(clouds[name], 1), mass).inertia)
                placeholders.append(name)
        elif mass and shared[_moments(part)] > 2:
            tree.notes.append(f"The inertia of {name} looks like a placeholder, and it has no shape to take one from.")
        if tree.links[name].inertial is None and given.mass is None and name in clouds:
            tree.notes.append(f"Link {name} has no inertial.")
        parts[name] = inertia.possible(
            name, Inertial(mass=mass, com=given.com or part.com, inertia=tensor.tolist()), tree.notes
        )
    if placeholders:
        tree.notes.append(
            f"The inertias of {', '.join(placeholders)} are placeholders, so they are taken from the shapes."
        )
    return parts


def _moments(part: Inertial) -> tuple[str, ...]:
    return tuple(f"{moment:.4g}" for moment in np.linalg.eigvalsh(part.inertia))
