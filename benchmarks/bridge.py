"""The bridge's timing and endurance, on a PyBullet Panda behind ROS 2: python -m benchmarks.bridge [NAME ...]"""

import json
import os
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

import sealegs
from benchmarks.common import confine, train_one
from curriculum.errors import choose
from curriculum.space import Array
from robot_bridge.hil import analysis
from robot_bridge.hil.moves import Moves
from robot_bridge.processes import Child
from robot_bridge.recording import read_trace

OUT = Path("runs/benchmark-bridge")
PROFILE = {
    "state_topic": "joint_states",
    "controller": "forward_position_controller",
    "interface": "forward",
    "rate_hz": 500,
    "table_height": 0,
    "program_topic": "program",
    "settle": 0.3,
}
"""With a real arm's timeouts."""
COMMANDS = "/sealegs_sim/forward_position_controller/commands"
SOAK_SECONDS = float(os.environ.get("SOAK_SECONDS", 600))


@contextmanager
def connected(task: str) -> Iterator[tuple[sealegs.SimulatedArm, sealegs.Session]]:
    train_one(run := OUT / task, "--task", task)
    (profile := OUT / "profile.yaml").write_text(json.dumps(PROFILE))
    with (
        sealegs.simulate(run, profile=profile) as arm,
        sealegs.connect(run, profile=profile, sim=True, yes=True, quiet=True) as session,
    ):
        yield arm, session


@contextmanager
def beside(*job: object) -> Iterator[Child]:
    with closing(Child("benchmarks.wiretap", job, None)) as child:
        child.receive(30)
        yield child


def overheard(tap: Child) -> list[Array]:
    tap.send("now")
    return tap.receive(30)


def noting(owner: Any, name: str, before: list[float], after: list[float]) -> None:
    method = getattr(owner, name)

    def noted(*arguments: Any) -> Any:
        before.append(time.perf_counter())
        result = method(*arguments)
        after.append(time.perf_counter())
        return result

    setattr(owner, name, noted)


def step() -> None:
    """As deployed: each step follows 40 ms of sleep, with cold caches."""
    for task, episodes in (("slide", 25), ("track", 12)):
        with connected(task) as (_, session):
            observed, aimed, read = [], [], []
            noting(session._adapter, "act", observed, [])
            noting(session._plant, "step", aimed, read)
            for _ in range(episodes):
                session.episode()
        own, whole = np.subtract(aimed, observed), np.subtract(aimed[1:], read[:-1])
        for name, seconds in (("observation", own), ("reading", whole[whole < 0.1])):
            median, p99 = np.percentile(seconds, (50, 99)) * 1000
            print(f"{task}, {name} to joint target: median {median:.3f} ms, p99 {p99:.3f} ms, {len(seconds)} steps")


def jitter() -> None:
    def compute(until: float) -> None:
        while time.monotonic() < until:
            sum(range(1000))

    def track(until: float) -> None:
        # np.sort lets go of the interpreter, as torch does.
        numbers = np.random.default_rng(0).random(200_000)
        worker = threading.Thread(
            target=lambda: [np.sort(numbers)[0] for _ in iter(lambda: time.monotonic() < until, False)]
        )
        worker.start()
        while worker.is_alive():
            session.episode()

    with (
        beside("timer", "/bare", 500),
        beside("listener", COMMANDS, "/bare") as tap,
        connected("track") as (_, session),
    ):
        print(f"The stream's niceness is {os.getpriority(os.PRIO_PROCESS, session._plant.stream.process.pid)}.")
        for name, busy in (("holding, while Python computes", compute), ("tracking, while a thread computes", track)):
            overheard(tap)
            busy(time.monotonic() + 30)
            ours, bare = (np.percentile(np.abs(np.diff(rows[:, 0]) - 0.002), 99) * 1000 for rows in overheard(tap))
            print(f"{name}: p99 jitter {ours:.3f} ms; the bare timer's {bare:.3f} ms; {ours / bare:.2f}x")


def silence(repeats: int = 50) -> None:
    with connected("track") as (arm, session):
        plant, reactions = session._plant, []
        moves = Moves(plant.mover)
        path = moves.sweep()
        onward = path[-1] + np.arange(1, 10)[:, None] * (path[-1] - path[-2])
        for repeat in range(repeats):
            session.move(moves.perch)
            began = plant.sample.time
            for target in path[:-3]:
                plant.ask(target)
            (timer := threading.Timer(0.04 * (1 + repeat / repeats), lambda: arm.inject(silent=True))).start()
            with suppress(sealegs.RobotFault):
                for target in (*path[-3:], *onward):
                    plant.ask(target)
            timer.join()
            trace = plant.trace(began)
            reactions.append(analysis.slowdown(trace, trace.state_times[-1]) * 1000)
            arm.inject(silent=False)
            session.reset()
    print(f"last state to slowdown: median {np.median(reactions):.0f} ms, worst {max(reactions):.0f} ms of {repeats}")


def megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def soak() -> None:
    chance, stopped, missed, unprovoked, memory = random.Random(0), Counter[str](), Counter[str](), [], []
    with beside("listener", COMMANDS) as tap, connected("track") as (arm, session):
        act, mishap = session._adapter.act, list[Callable[[], float]]()
        session._adapter.act = lambda *heard: act(*heard) + (mishap.pop()() if mishap else 0)
        faults: dict[str, tuple[Callable[[], None], str]] = {
            "silent": (lambda: arm.inject(silent=True), "stale"),
            "all dropped": (lambda: arm.inject(drop=1), "stale"),
            "frozen joint": (lambda: arm.inject(freeze=f"panda_joint{chance.choice([2, 4])}"), "off its commands"),
            "protective stop": (lambda: arm.inject(protective_stop=True), "program"),
            "stop": (session.stop, "stopped the arm"),
            "nan": (lambda: mishap.append(lambda: np.nan), "finite"),
            "hang": (lambda: mishap.append(lambda: time.sleep(0.6) or 0), "no target"),
        }
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < SOAK_SECONDS:
            if elapsed >= len(memory) * SOAK_SECONDS / 10:
                memory.append([round(megabytes(pid), 1) for pid in (session._plant.stream.process.pid, os.getpid())])
            arm.inject(delay=chance.uniform(0, 0.03), jitter=chance.uniform(0, 0.01), drop=chance.uniform(0, 0.1))
            name = chance.choice(list(faults))
            timer = threading.Timer(chance.uniform(0.5, 3.5), faults[name][0])
            try:
                session.home()
                session._plant.in_place = True
                timer.start()
                # A frozen joint shows only once it is asked to move a tenth of a radian.
                for _ in range(3 if name == "frozen joint" else 1):
                    session.episode()
                missed[name] += 1
            except sealegs.RobotFault as fault:
                if faults[name][1] in str(fault) and session.state == "stopped":
                    stopped[name] += 1
                else:
                    unprovoked.append(f"{name}: {fault}")
            timer.cancel()
            mishap.clear()
            arm.inject(silent=False, drop=0, freeze="", protective_stop=False)
            session.reset()
        rig = session._plant.rig
        session.stop()
        session.state  # noqa: B018 (it waits for the stop)
        (wire,) = overheard(tap)
    print(f"faults that stopped the arm: {dict(stopped)}; that did not: {dict(missed)}; other stops: {unprovoked}")
    print(f"MB of the stream and of the policy's process, each tenth of the run: {memory}")

    trace = read_trace(session.recording, 7)
    times, commands = trace.command_times, trace.commands
    recorded = iter(map(bytes, commands))
    faithful = all(bytes(row) in recorded for row in wire[:, 1:].copy())
    print(f"{len(commands):,} commands recorded, {len(wire):,} overheard; all of those, in order: {faithful}")
    print(f"recording: {session.recording.stat().st_size / 1e6:.0f} MB")
    # Over ten commands, since the stamps are good only to a quarter of a microsecond.
    velocity = (commands[10:] - commands[:-10]) / (times[10:] - times[:-10])[:, None]
    acceleration = (velocity[10:] - velocity[:-10]) / ((times[20:] - times[:-20]) / 2)[:, None]
    # A restart begins a new stream, from the measured pose.
    stream = np.searchsorted([event["time"] for event in trace.events if event.get("state") == "stopped"], times)
    unbroken = stream[20:] == stream[:-20]
    inside = np.minimum(commands - rig.arm.limit("lower"), rig.arm.limit("upper") - commands).min()
    fastest = (np.abs(velocity[10:]) / rig.arm.limit("velocity"))[unbroken].max()
    hardest = (np.abs(acceleration) / rig.arm.limit("acceleration"))[unbroken].max()
    print(f"{inside:.2f} rad inside the position limits")
    print(f"{fastest:.3f} of the velocity limit, and {hardest:.3f} of the acceleration limit")
    print(f"the longest gap within a stream: {np.diff(times)[np.diff(stream) == 0].max() * 1000:.0f} ms")


if __name__ == "__main__":
    confine()
    OUT.mkdir(parents=True, exist_ok=True)
    everything = {each.__name__: each for each in (step, jitter, silence, soak)}
    for chosen in [choose("benchmark", name, everything) for name in sys.argv[1:] or everything]:
        chosen()
