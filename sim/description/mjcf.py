"""Read an MJCF file into a tree. MuJoCo resolves its defaults, includes and frames."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.errors import InputError
from curriculum.space import Array
from sim.arm import Inertial, transform
from sim.description import inertia
from sim.description.files import Finder
from sim.description.meshes import moved, primitive, read_mesh
from sim.description.tree import Mesh, Shape, Tree, TreeJoint, TreeLink

GEOM, JOINT = mujoco.mjtGeom, mujoco.mjtJoint
KINDS = {int(JOINT.mjJNT_HINGE): "turns", int(JOINT.mjJNT_SLIDE): "slides", int(JOINT.mjJNT_BALL): "ball"}


def read_mjcf(root: ElementTree.Element, path: Path, finder: Finder) -> Tree:
    notes: list[str] = []
    # Its own handler would leave a log file in the user's folder.
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        if root.find(".//include") is None:
            spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, "unicode"))
        else:
            spec = mujoco.MjSpec.from_file(str(path))
        shapes = _take_meshes(spec, finder)
        _repair_inertias(spec, notes)
        colliding = [bool(geom.contype or geom.conaffinity) for geom in spec.geoms]
        for geom in spec.geoms:
            # Nothing is simulated here. Convex hulls would take seconds, and textures may be missing.
            geom.contype, geom.conaffinity, geom.material = 0, 0, ""
        for site in spec.sites:
            site.material = ""
        for asset in (*spec.materials, *spec.textures):
            spec.delete(asset)
        model = spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo refuses it: {' '.join(str(error).split())}. Mend the file.") from None

    names = [model.body(body).name or f"body{body}" for body in range(model.nbody)]
    links, joints = {names[0]: TreeLink(names[0])}, []
    # What hangs from no hinge or slide is a prop in the scene.
    arms = set(model.body_rootid[model.jnt_bodyid[model.jnt_type != JOINT.mjJNT_FREE]])
    for body in (body for body in range(1, model.nbody) if model.body_rootid[body] in arms):
        own = Inertial(mass=model.body_mass[body], com=(0, 0, 0), inertia=np.diag(model.body_inertia[body]).tolist())
        links[names[body]] = TreeLink(names[body], inertia.moved(own, _pose(model, "body_i", body)))
        joints += _joints(model, body, names)
    links |= {joint.child: TreeLink(joint.child) for joint in joints if joint.child not in links}
    for geom, collides, shape in zip(spec.geoms, colliding, shapes, strict=True):
        body = model.geom_bodyid[geom.id]
        if body and names[body] in links and (found := shape or _shape(model, geom.id)):
            link = links[names[body]]
            (link.collisions if collides else link.visuals).append(Shape(_pose(model, "geom_", geom.id), *found))
    for site in range(model.nsite):
        name, parent = model.site(site).name, names[model.site_bodyid[site]]
        if name and name not in links and parent in links:
            links[name] = TreeLink(name)
            joints.append(TreeJoint(f"{name}/site", "fixed", parent, name, _pose(model, "site_", site)))
    return Tree(spec.modelname, list(links.values()), joints, notes)


def _pose(model: mujoco.MjModel, prefix: str, index: int) -> Array:
    position, quaternion = (getattr(model, prefix + field)[index] for field in ("pos", "quat"))
    return transform(position, Rotation.from_quat(quaternion, scalar_first=True).as_matrix())


def _take_meshes(spec: mujoco.MjSpec, finder: Finder) -> list[tuple[partial[Mesh], str] | None]:
    """Read mesh files here, because MuJoCo refuses some and loads only part of others.

    Returns, for each geom that MuJoCo no longer needs the mesh of, its loader and why it is missing.
    """
    sources, kept = {}, set()
    for mesh in spec.meshes:
        if mesh.file:
            mesh.name = mesh.name or Path(mesh.file).stem
            frame = transform(mesh.refpos, Rotation.from_quat(mesh.refquat, scalar_first=True).as_matrix())
            try:
                file = finder.file(str(Path(mesh.compiler.meshdir, mesh.file)), mesh.file)
                sources[mesh.name] = partial(_read, file, np.linalg.inv(frame), mesh.scale.copy()), ""
            except InputError as error:
                sources[mesh.name] = Shape.absent(str(error)), str(error)
    shapes = []
    for geom in spec.geoms:
        source = sources.get(geom.meshname)
        # A body without an inertial gets its mass from its meshes, and a primitive can be fitted to one.
        if source and not source[1] and (not geom.parent.explicitinertial or geom.type != GEOM.mjGEOM_MESH):
            kept.add(geom.meshname)
            source = None
        elif source:
            geom.type, geom.meshname, geom.size = GEOM.mjGEOM_SPHERE, "", (0.01, 0, 0)
        shapes.append(source)
    for mesh in spec.meshes:
        if mesh.name in kept:
            vertices, faces = sources[mesh.name][0]()
            mesh.file, mesh.uservert, mesh.userface = "", vertices.ravel(), faces.ravel()
            mesh.scale, mesh.refpos, mesh.refquat = (1, 1, 1), (0, 0, 0), (1, 0, 0, 0)
        elif mesh.file:
            spec.delete(mesh)
    return shapes


def _read(file: Path, frame: Array, scale: Array) -> Mesh:
    vertices, faces = read_mesh(file, np.ones(3))
    return moved(vertices, frame) * scale, faces


def _repair_inertias(spec: mujoco.MjSpec, notes: list[str]) -> None:
    """Before MuJoCo refuses them."""
    for body in spec.bodies:
        if body.explicitinertial and body.mass > 0:
            diagonal = np.isnan(body.fullinertia[0])
            tensor = np.diag(body.inertia) if diagonal else inertia.symmetric(body.fullinertia[[0, 3, 4, 1, 5, 2]])
            stated = Inertial(mass=body.mass, com=(0, 0, 0), inertia=np.array(tensor).tolist())
            tensor = np.array(inertia.possible(body.name, stated, notes).inertia)
            if diagonal:
                body.inertia = np.diag(tensor)
            else:
                body.fullinertia = tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]


def _shape(model: mujoco.MjModel, geom: int) -> tuple[partial[Mesh], str] | None:
    kind, (x, y, z) = model.geom_type[geom], 2 * model.geom_size[geom]
    if kind == GEOM.mjGEOM_MESH:
        mesh = model.mesh(model.geom_dataid[geom])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]].astype(float)
        return partial(lambda *mesh: mesh, vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]].copy()), ""
    forms = {
        int(GEOM.mjGEOM_BOX): ("box", (x, y, z)),
        int(GEOM.mjGEOM_SPHERE): ("sphere", (x, x, x)),
        int(GEOM.mjGEOM_ELLIPSOID): ("sphere", (x, y, z)),
        int(GEOM.mjGEOM_CYLINDER): ("cylinder", (x, x, y)),
        int(GEOM.mjGEOM_CAPSULE): ("capsule", (x, x, x + y)),
    }
    return (partial(primitive, forms[kind][0], np.array(forms[kind][1])), "") if kind in forms else None


def _joints(model: mujoco.MjModel, body: int, names: list[str]) -> list[TreeJoint]:
    """From a body's parent to the body. Each of its joints gets a frame of its own, at the joint's anchor."""
    parent, origin, joints = names[model.body_parentid[body]], _pose(model, "body_", body), []
    own = [int(index) for index in np.flatnonzero(model.jnt_bodyid == body) if model.jnt_type[index] in KINDS]
    # Beside a driven joint, an undriven one models the play in its gears.
    for index in [index for index in own if _actuators(model, index)] or own:
        name, anchor = _joint_name(model, index), transform(model.jnt_pos[index])
        joint = TreeJoint(name, KINDS[model.jnt_type[index]], parent, f"{names[body]}/{name}", origin @ anchor)  # type: ignore[arg-type]
        joint.axis, joint.effort, joint.mimic = (
            model.jnt_axis[index].copy(),
            _effort(model, index),
            _mimic(model, index),
        )
        joint.origin = joint.pose(-_zero(model, index))
        if model.jnt_limited[index]:
            joint.lower, joint.upper = model.jnt_range[index].tolist()
        joints.append(joint)
        parent, origin = joint.child, np.linalg.inv(anchor)
    if joints and np.array_equal(origin, np.eye(4)):
        joints[-1].child = names[body]
        return joints
    return [*joints, TreeJoint(f"{names[body]}/body", "fixed", parent, names[body], origin)]


def _joint_name(model: mujoco.MjModel, joint: int) -> str:
    return model.joint(joint).name or f"joint{joint}"


def _zero(model: mujoco.MjModel, joint: int) -> float:
    """The joint's value in the pose that the file draws."""
    return float(model.qpos0[model.jnt_qposadr[joint]])


def _actuators(model: mujoco.MjModel, joint: int) -> list[int]:
    return np.flatnonzero(
        (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (model.actuator_trnid[:, 0] == joint)
    ).tolist()


def _effort(model: mujoco.MjModel, joint: int) -> float | None:
    limits = [np.abs(model.jnt_actfrcrange[joint]).min()] if model.jnt_actfrclimited[joint] else []
    for index in _actuators(model, joint):
        gear = abs(model.actuator_gear[index, 0])
        if model.actuator_forcelimited[index]:
            limits.append(gear * np.abs(model.actuator_forcerange[index]).min())
        elif model.actuator_ctrllimited[index] and model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE:
            limits.append(gear * model.actuator_gainprm[index, 0] * np.abs(model.actuator_ctrlrange[index]).min())
    return float(min(limits, default=0)) or None


def _mimic(model: mujoco.MjModel, joint: int) -> tuple[str, float, float] | None:
    for index in np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0):
        follower, driver = model.eq_obj1id[index], model.eq_obj2id[index]
        shift, ratio = model.eq_data[index, :2].tolist()
        if driver < 0 or not ratio:
            continue
        shift += _zero(model, follower) - ratio * _zero(model, driver)
        # The constraint has no direction. The joint with the actuator is the one that is commanded.
        if _actuators(model, follower) and not _actuators(model, driver):
            follower, driver, ratio, shift = driver, follower, 1 / ratio, -shift / ratio
        if follower == joint:
            return _joint_name(model, driver), ratio, shift
    return None
