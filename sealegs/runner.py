"""The one training loop: it owns the budget, the curriculum, the history and the checkpoints."""

import json
import math
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from curriculum.base import QUARTILES, Curriculum, Outcomes
from curriculum.seeds import Stream, derive
from curriculum.space import Array, Draws
from policies import ranks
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
SNAPSHOTS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
"""The shares of the budget at which the policy is kept."""


class Tally(NamedTuple):
    """All that the curriculum and the history need of an iteration's N trials."""

    steps: Array
    """One count for each rank."""
    blown: Array
    sound: Array
    """(N,) those that the curriculum hears of."""
    scores: Array
    """(N, K, 3): each episode's success, error and return."""
    first: Array
    last: Array
    """(N, F) summaries of those episodes."""

    @classmethod
    def over_ranks(cls, iteration: Iteration) -> "Tally":
        trial = iteration.trial
        own = cls(
            np.array([iteration.other_steps + sum(episode.live.sum() for episode in trial)]),
            np.sum([episode.blown for episode in trial], 0),
            unblown(trial) & iteration.given,
            np.array([(each.success, each.error, each.reward.sum(0)) for each in trial]).transpose(2, 0, 1),
            trial[0].summary(),
            trial[-1].summary(),
        )
        return cls(*map(np.concatenate, zip(*ranks.gathered(own), strict=True)))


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
        self.load(*unpack("checkpoint", (source or self.folder).checkpoint), whole=source is None)

    def load(self, header: dict[str, Any], tensors: dict[str, Array], whole: bool = True) -> None:
        self.learner.load_state(tensors)
        if self.vision:
            self.vision.learner.load_state(under(SEEING, tensors))
        if not whole:
            self.learner.forget_draws()
        else:
            self.history = json.loads(tensors["history"].tobytes())
            self.curriculum.load_state(header["curriculum"])
            if self.vision:
                self.vision.curriculum.load_state(header["looks"])

    def run(self, show: Callable[[float, str], None]) -> None:
        self.save()
        log, saved = TensorboardLog(self.folder.tensorboard, self.history), time.monotonic()
        self._snapshot()
        for before, note in self.iterations():
            if np.searchsorted(SNAPSHOTS, before, "right") < np.searchsorted(SNAPSHOTS, self.progress, "right"):
                self._snapshot()
            if self.progress >= 1 or time.monotonic() - saved >= CHECKPOINT_SECONDS:
                self.save()
                log.catch_up(self.history)
                saved = time.monotonic()
            show(self.progress, note)

    def iterations(self) -> Iterator[tuple[float, str]]:
        """Spend the budget, and write nothing. After each iteration: the progress before it, and a note."""
        began = time.monotonic() - self.total("seconds")
        while (before := self.progress) < 1:
            seed = derive(Stream.TRAINING, self.config.seed, len(self.history))
            name, row = self._see(seed) if self.progress < self._vision_share else self._act(seed)
            row = {key: value for key, value in row.items() if math.isfinite(value)}
            # By one clock, so that all ranks stop together.
            self.history.append(ranks.leaders(row | {"seconds": time.monotonic() - began, "clock": time.time()}))
            yield before, f"{name}, {_describe(row)}"

    def _see(self, seed: int) -> tuple[str, dict[str, float]]:
        assert self.vision
        totals = {name: self.total(name) for name in ("steps", "blown")}
        return "vision", totals | self.vision.iterate(
            seed, self.progress / self._vision_share, int(self.total("frames"))
        )

    def _act(self, seed: int) -> tuple[str, dict[str, float]]:
        (phase, progress), env = self._phase(), self.learner.env
        if self.vision:
            self.vision.mislead(env.unwrapped)
        slots, waited = np.arange(env.num_envs * ranks.count()), ranks.waited
        draws = self.curriculum.sample(np.random.default_rng([seed, 1]), len(slots) // phase.together)
        draws, own = draws.take(slots // phase.together), np.split(slots, ranks.count())[ranks.rank()]
        iteration = phase.iterate(
            draws.take(own), derive(Stream.TRAINING, seed, ranks.rank()) if ranks.rank() else seed, progress
        )
        row = self._account(draws, phase.name, Tally.over_ranks(iteration), iteration.metrics)
        if ranks.count() > 1:
            # Each rank's normalisers began alike, and have seen as much.
            ranks.average([each for each in self.learner.buffers() if each.is_floating_point()])
            row["ranks/waited"] = ranks.waited - waited
        return phase.name, row | ({"frames": self.total("frames")} if self.vision else {})

    def _phase(self) -> tuple[Phase, float]:
        """The current phase, and the progress through it."""
        progress = (self.progress - self._vision_share) / (1 - self._vision_share)
        for phase in self.learner.recipe():
            if progress < phase.share:
                break
            progress -= phase.share
        return phase, progress / phase.share

    def _account(self, draws: Draws, phase: str, tally: Tally, metrics: dict[str, float]) -> dict[str, float]:
        """Tell the curriculum how the trials went, and make the history's row."""
        sound = tally.sound
        row = {
            "steps": self.total("steps") + int(tally.steps.sum()),
            "blown": self.total("blown") + int(tally.blown.sum()),
        }
        for name, (low, high) in self.curriculum.ranges().items():
            row |= {f"low/{name}": low, f"high/{name}": high}
        row |= {f"curriculum/{name}": value for name, value in self.curriculum.metrics().items()}
        row |= {f"{phase}/{name}": value for name, value in metrics.items()}
        for name in draws.names:
            quartiles = np.quantile(draws[name], (0.25, 0.5, 0.75)).tolist()
            row |= {f"{part}/{name}": value for part, value in zip(QUARTILES, quartiles, strict=True)}
        if sound.any():
            # Earlier phases, such as a teacher's, do not run the policy that will be deployed.
            final = phase == self.learner.recipe()[-1].name
            means = tally.scores[sound].mean(0).tolist()
            for label, scores in enumerate(means, 1) if final else [(phase, means[-1])]:
                row |= {
                    f"{name}/{label}": score for name, score in zip(("success", "error", "return"), scores, strict=True)
                }
            outcomes = Outcomes(draws.take(sound), tally.scores[sound, -1, 0], tally.first[sound], tally.last[sound])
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
        write_whole(self.folder.policy, self._policy())
        write_whole(self.folder.history, history)

    def _snapshot(self) -> None:
        """For comparing runs by how fast they learned."""
        write_whole(self.folder.snapshots / f"{self.total('steps'):.0f}.safetensors", self._policy())

    def _policy(self) -> bytes:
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
        return Policy(header, weights | eyes).to_bytes()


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
