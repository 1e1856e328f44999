"""The ROS package, built as colcon builds it, and its launch files. `launch` itself has no wheels to test with."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT

import sealegs
from sealegs.cli import _parser


def test_the_package_builds_and_its_command_runs(tmp_path):
    if not Path(sys.prefix, "share/ament_cmake_python").is_dir():
        pytest.skip("The wheels of ament are not installed.")
    source = shutil.copytree(ROOT, tmp_path / "src", ignore=shutil.ignore_patterns(".*", "runs", "__pycache__"))
    cmake, install = Path(sys.prefix, "bin/cmake"), tmp_path / "install"
    flags = [
        f"-DCMAKE_PREFIX_PATH={sys.prefix}",
        f"-DCMAKE_INSTALL_PREFIX={install}",
        f"-DPython3_EXECUTABLE={sys.executable}",
    ]
    for step in (["-S", source, "-B", tmp_path / "build", *flags], ["--build", tmp_path / "build", "-t", "install"]):
        subprocess.run([cmake, *step], check=True, capture_output=True, timeout=120)
    library = Path(sysconfig.get_path("purelib", vars={"base": install}))
    (library / "robot_bridge/profiles/marker.yaml").touch()
    environment = os.environ | {
        "PYTHONPATH": str(library),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    listed = subprocess.run(
        [install / "lib/sealegs/sealegs", "list"], capture_output=True, text=True, env=environment, timeout=120
    )
    assert "marker, sim, so101, ur5e" in listed.stdout
    assert (install / "share/sealegs/launch/hil.launch.xml").is_file()
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == sealegs.__version__


@pytest.mark.parametrize("name", ["rehearse", "deploy", "hil"])
def test_a_launch_file_runs_valid_commands_and_never_says_yes_for_a_real_arm(name):
    includes = ElementTree.parse(ROOT / f"launch/{name}.launch.xml").findall("include")
    assert includes
    for include in includes:
        given = {arg.get("name"): arg.get("value") for arg in include}
        options = vars(_parser().parse_args([*shlex.split(given["command"]), given["run"], "--profile", "p"]))
        assert options.get("yes", False) == options.get("sim", False)
        assert options["command"] == "simulate" or options.get("sim") or options["enable_service"]
