"""The one training loop: it owns the budget, the curriculum, the history and the checkpoints."""

import json
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from curriculum.base import QUARTILES, Curriculum, Outcomes
from curriculum.seeds import Stream, derive
from curriculum.space import Draws
from policies.file import SEEING, Policy, PolicyHeader, pack, under, unpack
from policies.learners.base import Iteration, Learner, Phase
from policies.trial import unblown
from sealegs.config import Config
from sealegs.run_folder import RunFolder, write_whole
from sealegs.tensorboard_log import TensorboardLog
from sim.world import World

if TYPE_CHECKING:
    from sealegs.vision_stage import VisionStage

CHECKPOINT_SECONDS = 5


class Runner:
    """Each iteration runs whole trials from a seed of its own, so a checkpoint needs no simulator state."""

    def __init__(
        self,
        folder: RunFolder,
        config: Config,
        world: World,
        learner: Learner,
        curriculum: Curriculum,
        vision: "VisionStage | None" = None,
    ) -> None:
        self.folder, self.config, self.world = folder, config, world
        self.learner, self.curriculum, self.vision = learner, curriculum, vision
        self._vision_share = vision.learner.settings.share if vision else 0
        self.history: list[dict[str, float]] = []
        """One row an iteration."""

    def total(self, name: str) -> float:
        """`steps`, `frames`, `seconds` or `blown` so far."""
        return self.history[-1].get(name, 0) if self.history else 0

    @property
    def progress(self) -> float:
        if self.config.minutes is None:
            spent, budget = self.total("steps"), float(self.config.steps or 0)
        else:
            spent, budget = self.total("seconds"), self.config.minutes * 60
        progress = spent / budget if budget else 1
        return self.vision.overall(self.total("frames"), progress) if self.vision else progress

    def restore(self, source: RunFolder | None = None) -> None:
        """From another run's checkpoint, only the learner."""
        header, tensors = unpack("checkpoint", (source or self.folder).checkpoint)
        self.learner.load_state(tensors)
        if self.vision:
            self.vision.learner.load_state(under(SEEING, tensors))
        if source is None:
            self.history = json.loads(tensors["history"].tobytes())
            self.curriculum.load_state(header["curriculum"])
            if self.vision:
                self.vision.curriculum.load_state(header["looks"])

    def run(self, show: Callable[[float, str], None]) -> None:
        self.save()
        log, saved = TensorboardLog(self.folder.tensorboard, self.history), time.monotonic()
        began = time.monotonic() - self.total("seconds")
        while self.progress < 1:
            seed = derive(Stream.TRAINING, self.config.seed, len(self.history))
            name, row = self._see(seed) if self.progress < self._vision_share else self._act(seed)
            row = {key: value for key, value in row.items() if math.isfinite(value)}
            self.history.append(row | {"seconds": time.monotonic() - began, "clock": time.time()})
            if self.progress >= 1 or time.monotonic() - saved >= CHECKPOINT_SECONDS:
                self.save()
                log.catch_up(self.history)
                saved = time.monotonic()
            show(self.progress, f"{name}, {_describe(row)}")

    def _see(self, seed: int) -> tuple[str, dict[str, float]]:
        assert self.vision
        totals = {name: self.total(name) for name in ("steps", "blown")}
        return "vision", totals | self.vision.iterate(
            seed, self.progress / self._vision_share, int(self.total("frames"))
        )

    def _act(self, seed: int) -> tuple[str, dict[str, float]]:
        (phase, progress), env = self._phase(), self.learner.env
        if self.vision:
            self.vision.mislead(env)
        draws = self.curriculum.sample(np.random.default_rng([seed, 1]), env.num_envs // phase.together)
        draws = draws.take(np.arange(env.num_envs) // phase.together)
        row = self._account(draws, phase.name, phase.iterate(draws, seed, progress))
        return phase.name, row | ({"frames": self.total("frames")} if self.vision else {})

    def _phase(self) -> tuple[Phase, float]:
        """The current phase, and the progress through it."""
        progress = (self.progress - self._vision_share) / (1 - self._vision_share)
        for phase in self.learner.recipe():
            if progress < phase.share:
                break
            progress -= phase.share
        return phase, progress / phase.share

    def _account(self, draws: Draws, phase: str, iteration: Iteration) -> dict[str, float]:
        """Tell the curriculum how the trials went, and make the history's row."""
        trial = iteration.trial
        sound = unblown(trial) & iteration.given
        row = {
            "steps": self.total("steps") + iteration.other_steps + sum(int(episode.live.sum()) for episode in trial),
            "blown": self.total("blown") + sum(int(episode.blown.sum()) for episode in trial),
        }
        for name, (low, high) in self.curriculum.ranges().items():
            row |= {f"low/{name}": low, f"high/{name}": high}
        row |= {f"curriculum/{name}": value for name, value in self.curriculum.metrics().items()}
        row |= {f"{phase}/{name}": value for name, value in iteration.metrics.items()}
        for name in draws.names:
            quartiles = np.quantile(draws[name], (0.25, 0.5, 0.75)).tolist()
            row |= {f"{part}/{name}": value for part, value in zip(QUARTILES, quartiles, strict=True)}
        if sound.any():
            # Earlier phases, such as a teacher's, do not run the policy that will be deployed.
            final = phase == self.learner.recipe()[-1].name
            for label, episode in enumerate(trial, 1) if final else [(phase, trial[-1])]:
                scores = {"success": episode.success, "error": episode.error, "return": episode.reward.sum(0)}
                row |= {f"{name}/{label}": float(score[sound].mean()) for name, score in scores.items()}
            first, last = trial[0], trial[-1]
            outcomes = Outcomes(draws.take(sound), last.success[sound], first.summary()[sound], last.summary()[sound])
            row |= outcomes.at_the_ends()
            self.curriculum.update(outcomes)
        return row

    def save(self) -> None:
        tensors, states = self.learner.state(), {"curriculum": self.curriculum.state()}
        if self.vision:
            tensors |= {SEEING + name: tensor for name, tensor in self.vision.learner.state().items()}
            states["looks"] = self.vision.curriculum.state()
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise FloatingPointError("Training diverged. The last checkpoint is kept. Lower learner.learning_rate.")
        # As a tensor, because a long run would outgrow the size limit of a safetensors header.
        history = json.dumps(self.history).encode()
        tensors["history"] = np.frombuffer(history, np.uint8)
        # The checkpoint goes first: the other files can be made again from it.
        write_whole(self.folder.checkpoint, pack("checkpoint", states, tensors))
        adapter = self.learner.adapter()
        network, weights = adapter.export()
        vision, eyes = self.vision.export() if self.vision else (None, {})
        header = PolicyHeader(
            algo=str(self.config.algo),
            adapter=adapter.kind,
            network=network,
            world=self.world.model_dump(mode="json", exclude={"waypoints", "pace"}),
            signature=self.learner.env.signature,
            episodes=self.config.episodes or 1,
            steps=int(self.total("steps")),
            configured_ranges=self.curriculum.space.ranges(),
            trained_ranges=self.curriculum.ranges(),
            vision=vision,
        )
        write_whole(self.folder.policy, Policy(header, weights | eyes).to_bytes())
        write_whole(self.folder.history, history)


def _describe(row: dict[str, float]) -> str:
    if "vision/found" in row:
        return f"{row['frames'] / 1e3:.0f}k frames, found {row['vision/found']:.0%}"
    parts = [f"{row['steps'] / 1e6:.2f}M"]
    for name, style in (("success", ".0%"), ("return", ".3g")):
        scores = [format(value, style) for key, value in row.items() if key.startswith(f"{name}/")]
        if scores:
            parts.append(f"{name} " + " ".join(scores if len(scores) <= 4 else [scores[0], "to", scores[-1]]))
            break
    if "curriculum/width" in row:
        parts.append(f"ranges {row['curriculum/width']:.0%}")
    if row["blown"]:
        parts.append(f"{row['blown']:.0f} blow-ups reset")
    return ", ".join(parts)
