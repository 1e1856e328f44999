"""Paired frames from MuJoCo's own renderer, as the peer of ours. It needs the system's OSMesa, and MUJOCO_GL=osmesa."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from curriculum.space import Array, Draws
from sim.vision.framing import PLACES
from sim.vision.painter import patterns
from sim.vision.studio import States, Studio

TEXTURES = 16
FLAGS = "CULL_FACE", "SHADOW", "SEGMENT", "IDCOLOR"
CULL, SHADOW, SEGMENT, IDCOLOR = (getattr(mujoco.mjtRndFlag, f"mjRND_{name}").value for name in FLAGS)


class Peer:
    """The same triangles, in three passes: randomized, canonical with its depth, and the mask. No blur or noise."""

    def __init__(self, studio: Studio, size: int) -> None:
        self._studio, meshes, spec, rng = studio, studio.meshes, mujoco.MjSpec(), np.random.default_rng(0)
        spec.visual.global_.offwidth = spec.visual.global_.offheight = size
        # The default shadow map, of 4096, would slow it for nothing.
        spec.visual.quality.shadowsize, spec.visual.quality.offsamples = 256, 4
        for n, pattern in enumerate(patterns(rng, TEXTURES)):
            texture = spec.add_texture(
                name=f"{n}", type=mujoco.mjtTexture.mjTEXTURE_2D, width=128, height=128, nchannel=3
            )
            texture.data = np.clip(160 + 30 * pattern, 0, 255).astype(np.uint8).repeat(3).tobytes()
            spec.add_material(name=f"{n}").textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = f"{n}"
        # A mesh cannot be stretched, so the object and the distractors keep the sizes of one draw.
        crowded = studio.space.at(np.ones((1, len(studio.space))))
        self._stretch = np.linalg.norm(studio.poses(studio.sample(rng, 1), crowded, rng)[0, :, :3, :3], axis=1)
        for part, stretch in enumerate(self._stretch):
            spec.add_mesh(name=f"{part}", uservert=(meshes.vertices[meshes.owners == part] * stretch).ravel())
            body = spec.worldbody.add_body(mocap=True)
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"{part}", contype=0, conaffinity=0)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(3, 3, 6), pos=(0, 0, studio.framing.table))
        spec.worldbody.add_camera()
        spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, pos=(0.5, 0, 2))
        self._model, self._size = spec.compile(), size
        self._data, self._gl = mujoco.MjData(self._model), mujoco.GLContext(size, size)
        self._gl.make_current()
        self._context, self._scene = mujoco.MjrContext(self._model, 100), mujoco.MjvScene(self._model, 100)
        self._camera, self._option = mujoco.MjvCamera(), mujoco.MjvOption()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def render(self, states: States, draws: Draws, rng: np.random.Generator) -> tuple[Array, Array]:
        """Images (N, 3, S, S, 3) and depths (N, S, S)."""
        studio, model, data, size = self._studio, self._model, self._data, self._size
        views = studio.framing.views(studio.framing.positions(np.column_stack([draws[each.name] for each in PLACES])))
        poses, arm = studio.poses(states, draws, rng), studio.meshes.arm
        lengths = np.linalg.norm(poses[..., :3, :3], axis=2, keepdims=True)
        turns = np.where(lengths > 0, poses[..., :3, :3] / np.maximum(lengths, 1e-9), np.eye(3)).reshape(-1, 3, 3)
        quaternions = Rotation.from_matrix(turns).as_quat(scalar_first=True).reshape(*poses.shape[:2], 4)
        aims = Rotation.from_matrix(views.rotations * (1, -1, -1)).as_quat(scalar_first=True)
        images, depths = np.empty((len(draws), 3, size, size, 3), np.uint8), np.empty((len(draws), size, size), "f4")
        for n in range(len(draws)):
            data.mocap_pos, data.mocap_quat = poses[n, :, :3, 3], quaternions[n]
            model.cam_pos, model.cam_quat = views.positions[n], aims[n]
            model.cam_fovy, model.light_dir = np.degrees(2 * np.arctan(1 / views.zoom[n])), (*rng.normal(0, 0.5, 2), -1)
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            # The table is the first geom. Group 5 is not drawn.
            model.geom_group[1:] = 5 * (lengths[n, :, 0, 0] == 0)
            model.geom_rgba[:, :3], model.geom_matid = (
                rng.random((model.ngeom, 3)),
                rng.integers(TEXTURES, size=model.ngeom),
            )
            self._pass(images[n, 0], None, [SHADOW])
            model.geom_group[arm + 2 :], model.geom_matid[:], model.geom_rgba[:, :3] = 5, -1, 0.4
            model.geom_rgba[0, :3], model.geom_rgba[arm + 1, :3] = 0.15, (1, 0.4, 0.4)
            self._pass(images[n, 1], depths[n], [])
            self._pass(images[n, 2], None, [SEGMENT, IDCOLOR])
        return images, depths

    def close(self) -> None:
        self._context.free()
        self._gl.free()

    def _pass(self, image: Array, depth: Array | None, flags: list[int]) -> None:
        viewport, everything = mujoco.MjrRect(0, 0, self._size, self._size), mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self._model, self._data, self._option, None, self._camera, everything, self._scene)
        self._scene.flags[:] = 0
        self._scene.flags[[CULL, *flags]] = 1
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(image, depth, viewport, self._context)
