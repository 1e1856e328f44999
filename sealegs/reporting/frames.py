"""Camera, generated and canonical frames of the same states."""

from contextlib import closing

import cv2
import numpy as np

from policies.threads import one_torch_thread
from sealegs.run_folder import Stored
from sealegs.seeing import parts_of, studio_of, watcher_of
from sim.vision.framing import Warp

COLUMNS = 8


@one_torch_thread()
def side_by_side(stored: Stored) -> bytes:
    """A PNG, with a row of each kind."""
    eyes, rng, size = stored.policy.eyes(), np.random.default_rng(0), stored.policy.eyes().sizes.size
    studio = studio_of(stored.world, parts_of(stored.world, stored.folder), {}, size, 0, COLUMNS)
    states = studio.sample(rng, COLUMNS)
    with closing(watcher_of(stored, "rcan", 0)) as watcher:
        trials = [watcher.trial() for _ in range(COLUMNS)]
        pictures = np.array(
            [
                Warp(studio.framing, camera, size)(watcher.stand_in.render(camera, scene, *state))
                for (camera, _, scene), *state in zip(trials, *states, strict=True)
            ]
        )
    draws = studio.seen_from(np.array([camera.pose[:3, 3] for camera, _, _ in trials]))
    rows = np.array([pictures, eyes.generate(pictures), studio.render(states, draws, rng).canonical])
    framed = np.pad(rows, ((0, 0), (0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)
    return cv2.imencode(".png", np.vstack([np.hstack(row) for row in framed])[..., ::-1])[1].tobytes()
