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
from sim.world import World, entry

FRAMES, DEFAULT_FRAMES = 512, 400_000
"""In an iteration, and in a run of a task's default steps."""
THREADS = 8
"""Beyond these, batches this small gain nothing."""


class VisionStage:
    def __init__(self, config: Config, world: World, parts: list[Part]) -> None:
        settings = parse(RcanSettings, config.rcan, "rcan")
        self.learner = Rcan(studio := studio_of(world, parts, settings.ranges, settings.size, config.seed), settings)
        # `meta-adr` goes by how a policy adapts, and nothing adapts here.
        schedule = config.model_copy(update={"curriculum": config.curriculum.replace("meta-adr", "adr")})
        self.curriculum = make_curriculum(studio.space, schedule, adapts=False)
        frames = settings.frames
        if frames is None:
            frames = round(DEFAULT_FRAMES * (config.steps or 0) / entry(world.task).steps)
        self._budget = None if config.minutes is not None else frames if settings.share else 0
        """Frames. None where the run's budget is in minutes."""

    def overall(self, frames: float, progress: float) -> float:
        """The run's progress, 0 to 1, given the frames so far and the share of its steps or minutes that is spent."""
        share = self.learner.settings.share
        if self._budget is None:
            return progress
        return share * frames / self._budget if frames < self._budget else share + (1 - share) * progress

    def iterate(self, seed: int, progress: float, frames: int) -> dict[str, float]:
        """Learn from one batch, after that many frames. Returns the history's row."""
        count = FRAMES if self._budget is None else min(FRAMES, self._budget - frames)
        draws = self.curriculum.sample(np.random.default_rng([seed, 1]), count)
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
        return {f"vision/{name}": float(value) for name, value in row.items()} | {"frames": frames + count}

    def mislead(self, env: MetaEnv) -> None:
        """Have the poses in an environment bear the head's own errors."""
        assert isinstance(env, ArmEnv) and isinstance(env.plant, SimulatedPlant) and env.plant.sight
        env.plant.sight.errors = self.learner.eyes.errors.double().numpy()

    def export(self) -> tuple[VisionHeader, dict[str, Array]]:
        network, tensors = self.learner.eyes.export()
        header = VisionHeader(network=network, ranges=self.curriculum.ranges())
        return header, {SEEING + name: tensor for name, tensor in tensors.items()}
