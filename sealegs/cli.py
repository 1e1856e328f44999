"""The command line: a thin layer over the Python API, with the same names and defaults."""

import argparse
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, NamedTuple, NoReturn

import sealegs
from sealegs import InputError, RobotFault


class Result(NamedTuple):
    data: dict[str, Any]
    """What a command prints with --json."""
    text: str
    status: int = 0


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Before Python 3.13, -1e-3 is taken for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def whole_number(text: str) -> int:
    """Also `2e6`."""
    if not float(text).is_integer():
        raise ValueError(text)
    return int(text) if text.isdigit() else int(float(text))


def _pin(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=NUMBER, such as object.friction=0.05") from None


def _assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    # ROS writes a xacro argument as NAME:=VALUE.
    return name.removesuffix(":"), value


def _named(kind: Callable[[str], Any], metavar: str, help: str) -> dict[str, Any]:
    return {"type": kind, "nargs": "+", "action": "extend", "metavar": metavar, "help": help}


# An option that is left out is not passed on, so every default lives in the API.
OPTIONS: dict[str, dict[str, Any]] = {
    "run": {"metavar": "RUN", "help": "a run folder or a policy file"},
    "runs": {"metavar": "RUN", "nargs": "+", "help": "run folders or policy files"},
    "recording": {"metavar": "RECORDING", "help": "one of ours, a ROS 2 bag or a CSV file"},
    "--out": {"metavar": "PATH", "help": "the folder to make; for `excite` and `camera`, the file"},
    "--images": _named(str, "FILE", "pictures of the board, in place of the live camera"),
    "--tool-marker": {"action": "store_true", "help": "bear the marker that `camera locate` looks for"},
    "--seconds": {"type": float, "metavar": "S", "help": "how long to move (default: 30)"},
    "--states": {"metavar": "TOPIC", "help": "the bag's joint states, if it has several"},
    "--commands": {"metavar": "TOPIC", "help": "the bag's commands, if it has several"},
    "robot": {"metavar": "ROBOT", "nargs": "?", "help": "a URDF, xacro or MJCF file, or panda"},
    "--robot": {"help": "a URDF, xacro or MJCF file (default: panda)"},
    "--tip": {"metavar": "LINK", "help": "the link that the tool is fixed to"},
    "--xacro-arg": _named(_assignment, "NAME=VALUE", "an argument of the xacro file") | {"dest": "xacro_args"},
    "--package": _named(_assignment, "NAME=DIR", "where a ROS package is") | {"dest": "packages"},
    "--q": {"type": float, "nargs": "+", "metavar": "V", "help": "joint positions, base to tip (default: zeros)"},
    "--draw": {"metavar": "FILE", "help": "save a picture of the arm in its scene"},
    "--task": {"help": "a name from `sealegs list`, FILE.py:CLASS or gym:ID"},
    "--algo": {"help": "a name from `sealegs list`, or FILE.py:CLASS (default: the best for the task)"},
    "--curriculum": {"help": "how the ranges move (default: adr)"},
    "--vision": {"help": "how the object's pose is found: none, markers or rcan"},
    "--seed": {"type": whole_number, "help": "default: 0"},
    "--seed+": _named(whole_number, "S", "default: 0. Several train one run each, in RUN/seed-S") | {"dest": "seeds"},
    "--threshold": {"type": float, "metavar": "X", "help": "the score whose steps are compared (default: 0.8)"},
    "--onnx": {"metavar": "FILE", "help": "the file to write"},
    "--steps": {"type": whole_number, "metavar": "N", "help": "train until this many steps in all"},
    "--minutes": {"type": float, "metavar": "M", "help": "train until this many minutes in all"},
    "--config": {"metavar": "FILE", "help": "settings in YAML; flags override them"},
    "--resume": {"action": "store_true", "help": "go on from the run's last checkpoint"},
    "--engine": {"help": "mujoco or pybullet (default: pybullet; mujoco for `report`)"},
    "--trials": {"type": whole_number, "metavar": "N", "help": "trials, each with its own hidden parameters"},
    "--episodes": {"type": whole_number, "metavar": "K", "help": "episodes a trial (default: as trained)"},
    "--set": _named(_pin, "NAME=VALUE", "pin a parameter"),
    "--sweep": _named(str, "NAME[=LOW:HIGH]", "spread the trials over one or two parameters"),
    "--plot": {"metavar": "FILE", "help": "the sweep's plot (default: RUN/sweep.png)"},
    "--video": {"metavar": "FILE", "help": "save the first trials as an .mp4 file"},
    "--waypoints": {"metavar": "FILE", "help": "a path for `track` to follow, in YAML"},
    "--profile": {"help": "a name from `sealegs list`, or a YAML file"},
    "--sim": {"action": "store_true", "help": "aim at the arm of `sealegs simulate`"},
    "--fault": _named(_assignment, "NAME=VALUE", "inject a fault, such as delay=0.1") | {"dest": "faults"},
    "--no-controllers": {"action": "store_false", "dest": "controllers", "help": "be bare hardware for ros2_control"},
    "--speed": {"type": float, "metavar": "F", "help": "a share of full speed (default: 1; 0.25 for a real `track`)"},
    "--frozen": {"action": "store_true", "help": "keep to what the policy file has learned: do not explore or adapt"},
    "--demo": {"metavar": "FILE", "help": "a recording for a `mil` or `pemirl` policy to imitate"},
    "--demos": _named(str, "FILE", "recordings for `pemirl` to learn from (default: the task's expert)"),
    "--serve": {"action": "store_true", "help": "hold still, and take goals from ROS topics"},
    "--dry-run": {"action": "store_true", "help": "check and preview, and publish nothing"},
    "--record": {"metavar": "FILE", "help": "the MCAP recording (default: in RUN/recordings)"},
    "--enable-service": {"action": "store_true", "help": "wait for a call to sealegs/enable, and do not ask"},
    "--only": _named(str, "CHECK", "run just these checks"),
    "--baseline": {"metavar": "FILE", "help": "an earlier result to take the thresholds from"},
    "--junit": {"metavar": "FILE", "help": "save the result as JUnit XML"},
    "--yes": {"action": "store_true", "help": "move the arm without asking"},
    "--json": {"action": "store_true", "help": "print one JSON object, and all else on stderr"},
}


def _list() -> Result:
    names = sealegs.available()
    return Result(names, "\n".join(f"{kind + ':':11}{', '.join(values)}" for kind, values in names.items()))


def _robot(**options: Any) -> Result:
    understood = sealegs.robot(**options)
    return Result(asdict(understood), understood.text())


def _train(seeds: Sequence[int] = (), **options: Any) -> Result:
    several = len(seeds) > 1
    runs = (
        sealegs.train_seeds(seeds=seeds, **options)
        if several
        else [sealegs.train(seed=next(iter(seeds), None), **options)]
    )
    lines = []
    for done in runs:
        lines += [f"{done.run} has trained for {done.steps:,} steps and {done.seconds:.0f} s."]
        lines += [f"  {name:16} {low:.3g} to {high:.3g}" for name, (low, high) in done.ranges.items()]
    return Result({"runs": list(map(asdict, runs))} if several else asdict(runs[0]), "\n".join(lines))


def _scoring(function: str) -> Callable[..., Result]:
    def command(**options: Any) -> Result:
        scores = getattr(sealegs, function)(**options)
        return Result(asdict(scores), scores.table())

    return command


def _simulate(**options: Any) -> Result:
    with sealegs.simulate(**options) as arm, suppress(KeyboardInterrupt):
        print(f"The simulated arm is running in {arm.namespace}. Ctrl-C stops it.", file=sys.stderr)
        arm.wait()
    return Result({"namespace": arm.namespace}, "Stopped.")


def _judging(function: str) -> Callable[..., Result]:
    def command(**options: Any) -> Result:
        report = getattr(sealegs, function)(**options)
        return Result(asdict(report), report.table(), report.status)

    return command


def _excite(**options: Any) -> Result:
    done = sealegs.excite(**options)
    return Result(asdict(done), f"The recording is {done.recording}. `sealegs calibrate` fits the simulator to it.")


def _print(**options: Any) -> Result:
    path = sealegs.print_markers(**options)
    return Result({"file": path}, f"Print {path} at its true size.")


def _report(runs: Sequence[str], **options: Any) -> Result:
    # Only now, because they are slow to load.
    from sealegs.reporting.comparison import incomparable
    from sealegs.run_folder import Stored, runs_in

    paths = list(dict.fromkeys(path for run in runs for path in runs_in(run)))
    obstacle = incomparable([Stored.open(path, to_run=False) for path in paths])
    comparison = sealegs.compare(*paths, **options) if options or not obstacle else None
    reports = [str(sealegs.report(path)) for path in paths]
    last = [comparison.table()] if comparison else [str(obstacle)] * (len(paths) > 1)
    return Result({"reports": reports, "comparison": comparison and asdict(comparison)}, "\n".join(reports + last))


# A trailing ! marks a required option, and a + one that takes several values here.
COMMANDS: dict[str, tuple[Callable[..., Result], str, str]] = {
    "demo": (_scoring("demo"), "train, deploy through ROS 2 and report", "--out --steps --minutes --trials --seed"),
    "list": (_list, "name the algorithms, tasks, curricula and profiles", ""),
    "robot": (
        _robot,
        "show what is understood of an arm's description",
        "robot --q --tip --xacro-arg --package --task --config --draw",
    ),
    "train": (
        _train,
        "meta-train a policy in simulation",
        "--out! --robot --tip --xacro-arg --package --task --algo --curriculum --vision --seed+ "
        "--steps --minutes --config --profile --demos --resume",
    ),
    "eval": (
        _scoring("evaluate"),
        "score a policy in simulation",
        "run --engine --trials --episodes --seed --set --task --algo --waypoints --frozen --vision --demo "
        "--video --sweep --plot",
    ),
    "simulate": (
        _simulate,
        "run a simulated arm as a ROS 2 node",
        "run --engine --profile --seed --set --fault --no-controllers --tool-marker --task",
    ),
    "check": (_judging("check"), "look at an arm, and never move it", "run --profile! --sim --task"),
    "jog": (
        _judging("jog"),
        "turn each joint a little, to see that it goes the right way",
        "run --profile! --sim --task",
    ),
    "deploy": (
        _scoring("deploy"),
        "run a policy on an arm",
        "run --profile! --sim --episodes --trials --seed --task --algo --waypoints --speed --serve --dry-run --frozen "
        "--demo --record --yes --enable-service",
    ),
    "excite": (
        _excite,
        "record a slow, small move, to calibrate from",
        "run --profile! --out! --sim --seconds --task --yes --enable-service",
    ),
    "calibrate": (
        _scoring("calibrate"),
        "fit the simulator to a recording, and make a run to fine-tune",
        "run recording --out! --profile --states --commands --task --algo",
    ),
    "hil": (
        _judging("hil"),
        "run hardware-in-the-loop tests on an arm",
        "run --profile! --sim --only --baseline --junit --trials --speed --task --algo --record --yes --enable-service",
    ),
    "camera print": (_print, "write the markers and the board as a PDF", "run --out! --task"),
    "camera lens": (_scoring("calibrate_lens"), "fit the lens to views of the board", "--profile --images --out"),
    "camera locate": (
        _scoring("locate_camera"),
        "find the camera's pose, from a marker on the tool",
        "run --profile! --out --sim --task --yes --enable-service",
    ),
    "report": (
        _report,
        "write each run's HTML report, and compare several",
        "runs --out --threshold --engine --trials --episodes",
    ),
    "export": (_scoring("export"), "write a policy's step as an ONNX file", "run --onnx! --demo --task --algo"),
}
GROUPS = {"camera": "print markers, and calibrate a camera"}


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="sealegs", description=sealegs.__doc__)
    parser.add_argument("--version", action="version", version=sealegs.__version__)
    parser.add_argument("--json", **OPTIONS["--json"])
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    groups = {"": commands}
    for name, (_, summary, options) in COMMANDS.items():
        group, _, word = name.rpartition(" ")
        if group not in groups:
            grouping = commands.add_parser(group, help=GROUPS[group], description=GROUPS[group])
            groups[group] = grouping.add_subparsers(metavar="ACTION", required=True)
        command = groups[group].add_parser(
            word, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
        command.set_defaults(command=name)
        for option in [*options.split(), "--json"]:
            required: dict[str, Any] = {"required": True} if option.endswith("!") else {}
            command.add_argument(option.rstrip("!+"), **OPTIONS[option.rstrip("!")], **required)
    return parser


@contextmanager
def _stdout_reserved() -> Iterator[None]:
    """Send to stderr whatever libraries and child processes print, from Python or from C."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def main(arguments: Sequence[str] | None = None) -> int:
    # SIGINT too: a shell's background jobs inherit it ignored, and a moving arm must always be stoppable.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    hint = ""
    try:
        options = vars(_parser().parse_args(arguments))
        command, as_json = options.pop("command"), options.pop("json")
        if command == "train":
            hint = " Go on from the last checkpoint with --resume."
        options |= {name: dict(options[name]) for name in options.keys() & {"set", "xacro_args", "packages", "faults"}}
        with _stdout_reserved():
            data, text, status = COMMANDS[command][0](**options)
    except InputError as error:
        return _fail(2, str(error))
    except (RobotFault, FloatingPointError) as error:
        return _fail(1, str(error))
    except OSError as error:
        return _fail(1, f"{error}.{hint}")
    except KeyboardInterrupt:
        return _fail(130, f"Interrupted.{hint}")
    # Under torchrun, the first rank speaks for all.
    if command != "train" or "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0":
        print(json.dumps(data, default=str) if as_json else text)
    return status


def _fail(status: int, message: str) -> int:
    print(f"sealegs: {message}", file=sys.stderr)
    return status
