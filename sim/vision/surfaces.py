"""The stand-in camera's textures. Training must never use them."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from curriculum.space import Array

FAMILIES = ("wood", "marble", "terrazzo")
SIDE = 512


def surface(family: str, seed: int) -> Array:
    """(SIDE, SIDE, 3) bytes, for a table top of about a metre and a half."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((SIDE, SIDE)) / SIDE

    def wander(*pixels: float) -> Array:
        field = gaussian_filter(rng.standard_normal((SIDE, SIDE)), pixels)
        return field / field.std()

    if family == "wood":
        rings = (np.hypot(y - rng.random(), 0.08 * (x - rng.random())) * rng.uniform(40, 70) + 0.5 * wander(12, 40)) % 1
        shade = 1 - 0.3 * rings**2 + 0.04 * wander(0.6, 12)
        colours = (
            shade[..., None] * rng.uniform(0.55, 0.9) * np.array([1, rng.uniform(0.65, 0.8), rng.uniform(0.35, 0.55)])
        )
    elif family == "marble":
        veins = np.abs(np.sin(25 * (x + rng.uniform(-1, 1) * y) + 1.6 * wander(20, 20) + 0.35 * wander(4, 4))) ** 0.3
        colours = (0.45 + 0.55 * veins[..., None]) * rng.uniform(0.6, 0.95) * rng.uniform(0.9, 1, 3)
    else:
        chips = rng.random((rng.integers(8000, 16000), 2))
        distances, nearest = KDTree(chips).query(np.stack([x, y], -1), 2)
        cement = rng.uniform(0.45, 0.75) * rng.uniform(0.9, 1, 3)
        stones = cement + rng.normal(0, 0.12, (len(chips), 1)) + rng.normal(0, 0.04, (len(chips), 3))
        colours = np.where(np.diff(distances) > 0.002, stones[nearest[..., 0]], cement)
    return (255 * np.clip(colours, 0, 1)).astype(np.uint8)
