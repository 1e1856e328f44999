"""The first stage of a run with `--vision rcan`: the networks that read images, under a curriculum of looks."""

import numpy as np

from curriculum.base import Outcomes
from curriculum.meta_env import MetaEnv
from curriculum.registry import make_curriculum
from curriculum.settings import parse
from curriculum.space import Array
from policies.file import SEEING, VisionHeader
from policies.threads import torch_threads
from policies.vision.rcan import Rcan, RcanSettings
from sealegs.config import Config
from sealegs.seeing import studio_of
from sim.engines.mujoco_batch import usable_cores
from sim.envs.arm import ArmEnv
from sim.plant import SimulatedPlant
from sim.vision.looks import Part
from sim.world import World

FRAMES = 512
"""In an iteration."""
THREADS = 8
"""Beyond these, batches this small gain nothing."""


class VisionStage:
    def __init__(self, config: Config, world: World, parts: list[Part]) -> None:
        settings = parse(RcanSettings, config.rcan, "rcan")
        self.learner = Rcan(studio := studio_of(world, parts, settings.ranges, settings.size, config.seed), settings)
        # `meta-adr` goes by how a policy adapts, and nothing adapts here.
        schedule = config.model_copy(update={"curriculum": config.curriculum.replace("meta-adr", "adr")})
        self.curriculum = make_curriculum(studio.space, schedule, adapts=False)

    def iterate(self, seed: int, progress: float, most: int | None) -> tuple[int, dict[str, float]]:
        """Learn from no more than `most` frames. Returns how many, and the history's row."""
        draws = self.curriculum.sample(np.random.default_rng([seed, 1]), FRAMES if most is None else min(most, FRAMES))
        with torch_threads(min(usable_cores(), THREADS)):
            errors, losses = self.learner.iterate(draws, seed, progress)
        misses = np.linalg.norm(errors[:, :3], axis=1)
        found, nothing = misses < self.learner.studio.tolerance, np.zeros((len(draws), 0))
        self.curriculum.update(Outcomes(draws, 1.0 * found, nothing, nothing))
        row = losses | self.curriculum.metrics() | {"found": found.mean()}
        row |= {
            "error": np.median(np.nan_to_num(misses, nan=np.inf)),
            "yaw": np.median(np.nan_to_num(np.abs(errors[:, 3]), nan=np.inf)),
        }
        return len(draws), {f"vision/{name}": float(value) for name, value in row.items()}

    def mislead(self, env: MetaEnv) -> None:
        """Have the poses in an environment bear the head's own errors."""
        assert isinstance(env, ArmEnv) and isinstance(env.plant, SimulatedPlant) and env.plant.sight
        env.plant.sight.errors = self.learner.eyes.errors.double().numpy()

    def export(self) -> tuple[VisionHeader, dict[str, Array]]:
        network, tensors = self.learner.eyes.export()
        header = VisionHeader(network=network, ranges=self.curriculum.ranges())
        return header, {SEEING + name: tensor for name, tensor in tensors.items()}
