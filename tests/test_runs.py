"""Run folders: reproducible, resumable, never overwritten."""

import base64
import json
import re
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
from conftest import POLICY, run_cli
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sealegs
from sealegs.run_folder import RunFolder
from sealegs.scores import wilson

STEPS = 40_000
CONFIG = {"slots": 16, "adr": {"buffer": 3}, "learner": {"teacher_share": 0.1}}
EAGER = "import sys, sealegs.cli, sealegs.runner as r; r.CHECKPOINT_SECONDS = 0; sys.exit(sealegs.cli.main())"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return sealegs.train(tmp_path_factory.mktemp("run"), steps=STEPS, seed=3, config=CONFIG, quiet=True).run


def policy(folder):
    return (folder / "policy.safetensors").read_bytes()


def history(folder):
    path = folder / "history.json"
    return json.loads(path.read_text()) if path.exists() else []


def scalars(folder, tag):
    return [(event.step, event.value) for event in EventAccumulator(str(folder / "tensorboard")).Reload().Scalars(tag)]


def test_another_seed_gives_another_policy(run, tmp_path):
    sealegs.train(tmp_path, steps=STEPS, seed=4, config=CONFIG, quiet=True)
    assert policy(tmp_path) != policy(run) and history(tmp_path)[0]["error/teacher"] != history(run)[0]["error/teacher"]


@pytest.mark.parametrize(("how", "status"), [("kill -9", -9), ("ctrl-c", 130), ("full disk", 1)])
def test_a_stopped_run_resumes_to_the_same_policy(run, tmp_path, how, status):
    command = [sys.executable, "-c", EAGER, "train", "--out", tmp_path, "--config", run / "config.yaml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        deadline = time.monotonic() + 120
        while len(history(tmp_path)) < 4 and time.monotonic() < deadline:
            time.sleep(0.01)
        if how == "full disk":
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        else:
            process.send_signal(signal.SIGKILL if how == "kill -9" else signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == status and "Traceback" not in errors
    assert how == "kill -9" or "--resume" in errors
    stopped = history(tmp_path)
    assert 0 < stopped[-1]["steps"] < STEPS and stopped[-1]["curriculum/width"] > 0

    sealegs.train(tmp_path, resume=True, quiet=True)
    assert policy(tmp_path) == policy(run)
    assert history(tmp_path)[: len(stopped)] == stopped
    assert scalars(tmp_path, "error/3") == scalars(run, "error/3")


def test_tensorboard_reads_the_history(run):
    assert scalars(run, "high/arm.gain") == [(r["steps"], pytest.approx(r["high/arm.gain"])) for r in history(run)]


def test_resuming_takes_a_new_budget_and_nothing_else(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    with pytest.raises(sealegs.InputError, match="started with algo: guided"):
        sealegs.train(copy, resume=True, algo="dr")
    assert sealegs.train(copy, resume=True, seed=3, config=CONFIG, quiet=True).steps == history(run)[-1]["steps"]
    assert policy(copy) == policy(run)
    assert sealegs.train(copy, resume=True, steps=STEPS + 5000, quiet=True).steps >= STEPS + 5000


def test_a_lost_checkpoint_does_not_cost_the_policy(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    (copy / "checkpoint.safetensors").unlink()
    with pytest.raises(sealegs.InputError, match="checkpoint"):
        sealegs.train(copy, resume=True, quiet=True)
    assert policy(copy) == policy(run)


def test_out_never_overwrites(run):
    before = policy(run)
    for function in (sealegs.train, sealegs.demo):
        with pytest.raises(sealegs.InputError, match="already exists"):
            function(run, steps=0, quiet=True)
    assert policy(run) == before


def test_two_trainers_cannot_share_a_run(run):
    with RunFolder(run).claim():
        result = run_cli("train", "--out", run, "--resume")
    assert result.returncode == 2 and "Another process" in result.stderr


def test_a_budget_in_minutes_ends(tmp_path):
    assert sealegs.train(tmp_path, task="bandit", minutes=0.01, quiet=True).seconds >= 0.6
    assert all(row["seconds"] < 0.6 for row in history(tmp_path)[:-1])


@pytest.mark.parametrize(("hits", "trials"), [(0, 10), (7, 20), (500, 500)])
def test_intervals_match_scipy(hits, trials):
    assert wilson(hits / trials, trials) == pytest.approx(stats.binomtest(hits, trials).proportion_ci(method="wilson"))


def test_the_report_stands_alone_and_shows_what_was_measured(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "<b>é&")
    scores = sealegs.evaluate(copy, engine="mujoco", trials=7, quiet=True)
    page = sealegs.report(copy).read_text(encoding="utf-8")
    assert "<b>" not in page and "&lt;b&gt;é&amp;" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    charts = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)]
    assert len(charts) == 3 and "object.friction" in charts[2]
    assert f"<td>{scores.error[2] * 100:.2f} cm</td>" in page
    shot = json.loads(re.search(r'id="shots">(.*?)</script>', page)[1])["trials"][0]["shots"][0]
    (x, y, _), goal = shot["trail"][-1], shot["goal"][0]
    assert ((x - goal[0]) ** 2 + (y - goal[1]) ** 2) ** 0.5 == pytest.approx(shot["error"], abs=2e-3)


@pytest.mark.parametrize("task", ["bandit", "gym:Pendulum-v1"])
def test_a_fresh_run_of_any_task_has_a_report(task, tmp_path):
    sealegs.train(tmp_path, task=task, steps=0, quiet=True)
    assert "mean return" in sealegs.report(tmp_path, quiet=True).read_text()


def test_a_version_1_policy_still_adapts_in_pybullet():
    scores = sealegs.evaluate(POLICY, trials=25, quiet=True)
    assert scores.success[0] < 0.5 and min(scores.success[1:]) >= 0.9
