"""Training and simulation beside their peers, and how they grow.

python -m benchmarks.peers [growth] [training] [pushing] [startup] [ranks]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sealegs
from benchmarks.common import DEFAULT_SLIDE, confine, run_parts, train_one
from benchmarks.plain_env import PlainSlide
from sim.defaults import TASKS
from sim.envs.pools import make_pool
from sim.world import World, WorldSettings

PUSHERS = "PandaRobotiqPushCube-v1", "MetaWorld/Push-v3", "FetchPush-v4", "Pusher-v5"
SEALEGS = sys.executable, "-m", "sealegs"


def seconds(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def training(out: Path) -> None:
    """Samples a second on `slide`: one LSTM of 48, two layers of 64, and four passes of four minibatches."""
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    network = {"lstm_hidden_size": 48, "net_arch": [64, 64], "shared_lstm": True, "enable_critic_lstm": False}
    for count in (16, 64):
        envs, batch = DummyVecEnv([partial(PlainSlide, World.create(WorldSettings()))] * count), 200 * count
        peer = RecurrentPPO(
            "MlpLstmPolicy", envs, n_steps=200, batch_size=batch // 4, n_epochs=4, policy_kwargs=network
        )
        peer.learn(1)
        print(f"RecurrentPPO x {count}: {25_600 / seconds(partial(peer.learn, 25_600)):,.0f}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        done = sealegs.train(folder, algo="rl2", curriculum="uniform", steps=400_000, quiet=True)
    print(f"sealegs rl2: {done.steps / done.seconds:,.0f}", flush=True)


def pushing(out: Path) -> None:
    """Control steps a second with random actions, resets included: the median of three turns."""
    rng, count, world = np.random.default_rng(0), TASKS["push"].slots, World.create(WorldSettings(task="push"))

    def ours(env: Any) -> float:
        began, steps = time.perf_counter(), 0
        for _ in range(3):
            env.set_draws(env.space.sample(rng, count))
            env.reset()
            while env.live.any():
                steps += env.live.sum()
                env.step(env.exploration * rng.standard_normal(env.action_space.shape))
        return steps / (time.perf_counter() - began)

    def theirs(pool: Any) -> float:
        actions = rng.uniform(-1, 1, (100, count, *pool.action_space.shape))
        return 100 * count / seconds(lambda: [pool.reset(), *map(pool.step, actions)])

    with closing(world.make_env(world.space({}), count)) as env:
        runs = {"sealegs": partial(ours, env)} | {name: partial(theirs, make_pool(name, count)) for name in PUSHERS}
        turns = [{name: run() for name, run in runs.items()} for _ in range(3)]
    for name in runs:
        print(f"{name}: {statistics.median(turn[name] for turn in turns):,.0f}", flush=True)


def growth(out: Path) -> None:
    """`train`, with ten times the slots for one batch each, and with ten times the steps."""
    with tempfile.TemporaryDirectory() as folder:
        for slots, steps in ((256, 1), (2560, 1), (256, 50_000), (256, 500_000)):
            (config := Path(folder, "config.yaml")).write_text(f"slots: {slots}")
            train_one(
                Path(folder, f"{slots} slots, {steps} steps"), "--algo", "rl2", "--steps", steps, "--config", config
            )


def startup(out: Path) -> None:
    """The whole of `--help`; and `deploy` from its launch until it would ask to move."""
    helps = [seconds(lambda: subprocess.run([*SEALEGS, "--help"], capture_output=True, check=True)) for _ in range(9)]
    print(f"--help: {statistics.median(helps):.2f} s", flush=True)
    with tempfile.TemporaryDirectory() as folder, sealegs.simulate(DEFAULT_SLIDE):
        (policy := Path(folder, "policy.safetensors")).write_bytes(DEFAULT_SLIDE.read_bytes())
        for _ in range(3):
            command, began = [*SEALEGS, "deploy", policy, "--profile", "sim", "--enable-service"], time.perf_counter()
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                next(line for line in process.stderr or () if line.startswith("To go on"))
                print(f"deploy: {time.perf_counter() - began:.1f} s", flush=True)
                process.terminate()


def ranks(out: Path) -> None:
    """`rl2` on `slide` in two ranks of one core each, beside one process on both."""
    launch = sys.executable, "-m", "benchmarks.loopback", "--nproc-per-node", "2", *SEALEGS[1:]
    for name, command in (("one process", SEALEGS), ("two ranks", launch)):
        with tempfile.TemporaryDirectory() as folder:
            flags = "train", "--out", folder, "--algo", "rl2", "--steps", "5e5"
            subprocess.run([*command, *flags], capture_output=True, check=True)
            history = json.loads(Path(folder, "history.json").read_text())
        waited, last = sum(row.get("ranks/waited", 0) for row in history), history[-1]
        print(f"{name}: {last['steps'] / last['seconds']:,.0f} steps a second, {waited / last['seconds']:.1%} waiting")


if __name__ == "__main__":
    confine()
    # `growth` comes first, because a child's peak memory is never less than its parent's.
    run_parts([growth, training, pushing, startup, ranks], "runs/peers")
