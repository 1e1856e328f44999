"""The figures of the cameras, scored on the stand-in camera in PyBullet. Runs that exist are reused.

MUJOCO_GL=osmesa python -m benchmarks.cameras [--out runs/cameras] [train] [scores] [frames] [latency] [marker] [ros]
"""

import json
import os
import statistics
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

import sealegs
from benchmarks.common import pool, run_parts, train_one
from policies.threads import one_torch_thread
from robot_bridge.camera.images import from_compressed, from_raw
from robot_bridge.camera.settings import EyeSettings, Source
from robot_bridge.camera.tracking import Eye
from robot_bridge.processes import confined_environment
from robot_bridge.recording import read_trace
from sealegs.run_folder import Stored
from sealegs.seeing import parts_of, studio_of, watcher_of
from sim.arm import from_rpy, transform
from sim.vision.lens import Camera, facing
from sim.vision.markers import MarkerTracker
from sim.vision.sight import upright
from sim.vision.stand_in import Set, StandIn
from sim.vision.watching import mounted, stand_in_lens
from sim.world import World, WorldSettings

PICKS = {"rcan": {}, "randomized": {"generator": False}, "canonical": {"generator": False, "images": "canonical"}}


def train(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, settings in PICKS.items():
        (config := out / f"{name}.yaml").write_text(json.dumps({"rcan": settings}))
        train_one(out / name, "--task", "pick", "--vision", "rcan", "--config", config)
    train_one(out / "markers", "--task", "push", "--vision", "markers")


def _score(run: Path, vision: str, trials: int, episodes: int) -> str:
    return sealegs.evaluate(run, vision=vision, trials=trials, episodes=episodes, quiet=True).table()


def scores(out: Path) -> None:
    cases = [(name, "rcan", 100, 1) for name in PICKS] + [("rcan", "none", 100, 1)]
    cases += [("markers", vision, 30, 3) for vision in ("markers", "none")]
    with pool() as workers:
        futures = [workers.submit(_score, out / name, *rest) for name, *rest in cases]
        for case, future in zip(cases, futures, strict=True):
            print(case[0], future.result(), sep="\n", flush=True)


def frames(out: Path) -> None:
    """Paired frames a second, by the clock and for each second of a core's time."""
    from benchmarks.osmesa import Peer

    world, rng = World.create(WorldSettings(task="pick")), np.random.default_rng(0)
    studio = studio_of(world, parts_of(world, None), {}, 64, 0)
    draws, states, rates = studio.space.sample(rng, 1024), studio.sample(rng, 1024), {"sealegs": [], "OSMesa": []}
    with closing(Peer(studio, 64)) as peer:
        for _ in range(5):
            for renderer, rows in zip((studio, peer), rates.values(), strict=True):
                began = np.array([time.perf_counter(), time.process_time()])
                renderer.render(states, draws, rng)
                rows.append(len(draws) / ([time.perf_counter(), time.process_time()] - began))
    for name, rows in rates.items():
        print(name, "{:.0f} a second, {:.0f} a CPU-second".format(*np.median(rows, 0)))


@one_torch_thread()
def latency(out: Path) -> None:
    """From a message's bytes to the policy's action, on one thread, as the camera's and the policy's processes do."""
    cv2.setNumThreads(1)
    for name in ("rcan", "markers"):
        stored, rng = Stored.open(out / name), np.random.default_rng(0)
        framing, adapter = stored.world.framing(), stored.policy.adapter(alone=True)
        states = studio_of(stored.world, parts_of(stored.world, stored.folder), {}, 64, 0, 8).sample(rng, 40)
        camera, seen = (
            mounted(framing, stand_in_lens("markers")),
            np.zeros((1, stored.policy.header.signature[0]), "f4"),
        )
        eye = Eye(EyeSettings(Source("", "", None, None), camera.pose, name, framing, stored.policy))
        with closing(watcher_of(stored, name, 0)) as watcher:
            images = [
                watcher.stand_in.render(camera, Set.draw(framing, rng), *state) for state in zip(*states, strict=True)
            ]
        adapter.reset(1)
        for width, compressed in ((640, False), (640, True), (1920, False)):
            sized, seconds = [cv2.resize(image, (width, width * 3 // 4)) for image in images], []
            raw = {"encoding": "bgr8", "width": width, "height": width * 3 // 4, "step": 3 * width, "format": "jpeg"}
            data = [
                cv2.imencode(".jpg", each[..., ::-1])[1] if compressed else each[..., ::-1].tobytes() for each in sized
            ]
            for number in range(410):
                time.sleep(0.02)
                began, n = time.perf_counter(), number % len(images)
                image = (from_compressed if compressed else from_raw)(SimpleNamespace(data=data[n], **raw))
                eye.locate(image, camera.lens, states.q[n], states.opening[n])
                adapter.act(seen, np.zeros(1), np.ones(1, bool), np.ones(1, bool))
                seconds.append(time.perf_counter() - began)
            figures = 1000 * np.quantile(seconds[10:], (0.5, 0.99))
            print(
                name,
                width,
                "JPEG" if compressed else "raw",
                "median {:.1f} ms, p99 {:.1f}".format(*figures),
                flush=True,
            )


def marker(out: Path) -> None:
    """One puck's label on the table, at 640x480 from 1 m and from 30 to 60 degrees above it. No arm is drawn."""
    framing, rng = World.create(WorldSettings(task="slide")).framing(), np.random.default_rng(0)
    rig, tracker, misses = framing.rig, MarkerTracker(framing.rig.scene), []
    half = np.divide(rig.scene.object.extent, 2)
    with closing(StandIn(framing, [], marked=True)) as stand_in:
        for _ in range(200):
            x, y, yaw, bearing, rise = rng.uniform((0.4, 0.1, -3.2, -0.5, 0.52), (0.6, 0.4, 3.2, 0.5, 1.05))
            place = np.array([x, y, half[2], yaw])
            position = place[:3] + from_rpy((0, -rise, bearing))[:, 0]
            camera = Camera(stand_in_lens("markers"), transform(position, facing(framing.centre - position)))
            image = stand_in.render(camera, Set.draw(framing, rng), rig.home, 0, upright(place[None])[0], half)
            misses.append(1000 * np.linalg.norm(tracker.locate(camera, image, np.eye(4)[:3], 0)[:3] - place[:3]))
    seen = [miss for miss in misses if np.isfinite(miss)]
    print(f"Seen in {len(seen)} of {len(misses)}: median {statistics.median(seen):.2f} mm, worst {max(seen):.2f} mm")


def ros(out: Path) -> None:
    """In real time, with the stream's jitter beside that of the same policy on true poses."""
    os.environ.update(confined_environment())
    for name, vision in (("markers", "markers"), ("markers", "none"), ("rcan", "rcan")):
        (profile := out / "profile.yaml").write_text(json.dumps({"extends": "sim", "vision": vision}))
        with sealegs.simulate(out / name, profile=profile):
            result = sealegs.deploy(out / name, profile=profile, sim=True, trials=5, episodes=1, yes=True, quiet=True)
        jitter = np.abs(np.diff(read_trace(Path(result.recording), 0).command_times) - 1 / 250)
        print(
            name,
            vision,
            result.table(),
            f"Jitter, p99: {1000 * np.quantile(jitter, 0.99):.2f} ms",
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    run_parts([train, scores, frames, latency, marker, ros], "runs/cameras")
