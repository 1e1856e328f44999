import json
import os
import shutil
import subprocess
import sys

from conftest import ROOT, run_cli

QUICK = ("demo", "--steps", 1, "--trials", 1, "--json")


def test_the_demo_runs_through_ros_from_a_built_wheel(ros, tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info")
    )
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True, capture_output=True, timeout=120)
    shutil.rmtree(source)
    # The checkout's compiled kernels, and its files' times by which Numba knows them, spare a minute.
    for kernel in ROOT.glob("[ps]*/**/*.nb[ic]"):
        shutil.copy(kernel, tmp_path / "site" / kernel.relative_to(ROOT))
    for module in ROOT.glob("[ps]*/**/*.py"):
        shutil.copystat(module, tmp_path / "site" / module.relative_to(ROOT))
    with (tmp_path / "site/robot_bridge/supervisor.py").open("a") as module:
        module.write("print('the installed copy')")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    }

    result = run_cli(*QUICK, cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stderr
    scores = json.loads(result.stdout)
    assert (len(scores["success"]), len(scores["error"]), scores["trials"]) == (3, 3, 1)
    assert "Training" in result.stderr and "through ROS 2" in scores["where"]
    assert "through ROS 2" in (tmp_path / "runs/demo/report.html").read_text(encoding="utf-8")
    assert "the installed copy" in result.stderr


def test_without_ros_the_demo_runs_in_process_and_says_so(tmp_path):
    (tmp_path / "rclpy.py").write_text("raise ImportError('no rclpy here')")
    (tmp_path / "runs/demo").mkdir(parents=True)
    result = run_cli(*QUICK, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "no rclpy here" in result.stderr and "runs in process" in result.stderr
    assert json.loads(result.stdout)["where"] == "pybullet, in process"
    assert (tmp_path / "runs/demo-2/report.html").exists()
