"""The proofs of the methods that read images. Both are scored as shares, so an oracle is 1 above chance."""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

import sealegs
from benchmarks.common import Contest
from curriculum.frames import Frames
from curriculum.seeds import Stream, derive
from curriculum.space import Draws
from policies.imitation.demos import demonstrate
from policies.threads import one_torch_thread
from policies.trial import run_episode
from sealegs.config import resolve
from sealegs.run_folder import Stored
from sealegs.seeing import parts_of
from sealegs.vision_stage import VisionStage
from sim.vision.trackers import LearnedTracker
from sim.vision.watching import StandInWatcher
from sim.world import World

ITERATIONS, TESTS, NEAR = 40, 200, 0.02
"""Of RCAN's training, each of 512 frames; the stand-in's frames; and the metres within which a cube is located."""


def rcan(seed: int) -> list[float]:
    """The share of the stand-in camera's frames in which the cube is located, wherever in its square it lies."""

    def score(shuffled: bool = False, **settings: object) -> float:
        config = resolve({"task": "pick", "vision": "rcan", "seed": seed, "rcan": settings}, {})
        parts = parts_of(world := World.create(config), None)
        torch.manual_seed(derive(Stream.WEIGHTS, seed))
        stage, rng = VisionStage(config, world, parts), np.random.default_rng(seed)
        studio, eyes, shoot = stage.learner.studio, stage.learner.eyes, stage.learner.studio.shoot

        def mismatched(draws: Draws, seed: int) -> Frames:
            return (frames := shoot(draws, seed))._replace(randomized=np.roll(frames.randomized, 1, 0))

        studio.shoot = mismatched if shuffled else shoot
        for number in range(ITERATIONS):
            stage.iterate(derive(Stream.TRAINING, seed, number), number / ITERATIONS, 0)

        task, rig = world.set_up()
        tracker, states = LearnedTracker(studio.framing, eyes.sizes.size, eyes.eval().sight), studio.states
        states = states.take(rng.choice(np.flatnonzero(states.opening > 0.99 * rig.gripper.opening), TESTS))
        states.poses[:, :2], states.poses[:, 2], located = task.place_object(rng, TESTS)[:, :2], states.half[:, 2], 0
        with closing(watcher := StandInWatcher(studio.framing, parts, "rcan", tracker, seed)):
            for q, opening, pose, half in zip(*states, strict=True):
                camera, calibrated, scene = watcher.trial()
                image, tool = watcher.stand_in.render(camera, scene, q, opening, pose, half), rig.chain.frames(q[None])
                located += np.linalg.norm(tracker.locate(calibrated, image, tool[0, -1], opening)[:3] - pose[:3]) < NEAR
        return located / TESTS

    return [score(), score(generator=False, images="canonical"), score(shuffled=True)]


@one_torch_thread()
def mil(seed: int) -> list[float]:
    """Success on `pointing` after a demonstration without actions: of this task, and of another."""
    with tempfile.TemporaryDirectory() as folder:
        stored = Stored.open(sealegs.train(Path(folder, "run"), task="pointing", seed=seed, quiet=True).run)
    space, adapter, scores = stored.world.space({}), stored.policy.adapter(), []
    rng = np.random.default_rng(derive(Stream.EVALUATION_DRAWS, seed))
    with closing(stored.world.make_env(space, 1000)) as env:
        tasks = space.sample(rng, env.num_envs)
        for shown in (tasks, space.sample(rng, env.num_envs)):
            env.set_draws(shown)
            adapter.reset(
                env.num_envs, [demonstrate(env, env.own_expert, derive(Stream.EVALUATION_EPISODES, seed, 1))[1]]
            )
            env.set_draws(tasks)
            scores.append(float(run_episode(env, adapter, derive(Stream.EVALUATION_EPISODES, seed)).success.mean()))
    return scores


CONTESTS = {"mil": Contest(mil, 1.0), "rcan": Contest(rcan, 1.0, ablations=2)}
