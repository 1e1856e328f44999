"""Which of a bag's topics are the arm's."""

from itertools import islice
from typing import Any

from rosbags.highlevel import AnyReader

from curriculum.errors import InputError
from robot_bridge.recording import JOINTS, POSE
from robot_bridge.wiring import Wiring

ARRAY, TRAJECTORY = "std_msgs/msg/Float64MultiArray", "trajectory_msgs/msg/JointTrajectory"
REFERENCE = "control_msgs/msg/JointTrajectoryControllerState"
ORDERS = ("command", "cmd", "target", "desired")
"""A topic of joint states or of bare numbers is taken for commands if its name has one of these."""


def positions_in(message: Any, kind: str, wiring: Wiring) -> tuple[list[str], list[float]]:
    """Names and positions, for any kind but a trajectory."""
    if kind == ARRAY:
        return wiring.order or [*wiring.names, *wiring.fingers], message.data.tolist()
    if kind == REFERENCE:
        # Older releases fill in only `desired`.
        points = (getattr(message, field, None) for field in ("reference", "desired"))
        return message.joint_names, next((p.positions.tolist() for p in points if p and len(p.positions)), [])
    return message.name, message.position.tolist()


def find_topics(reader: AnyReader, wiring: Wiring, states: str | None, commands: str | None) -> tuple[str, str, str]:
    """Of the states, the commands and the object's pose, which may be none. The user may name the first two."""
    profile, kinds = wiring.profile, {name: str(each.msgtype) for name, each in reader.topics.items()}
    arms = {name: kind for name, kind in kinds.items() if _is_about_arm(reader, wiring, name, kind)}

    def one(what: str, given: str | None, found: list[str], usual: str) -> str:
        found = [name for name in found if wiring.topic(usual) in (name, name.rpartition("/")[0])] or found
        if given:
            kind = arms.get(name := f"/{given.lstrip('/')}")
            found = [name] if kind == JOINTS or (kind and what == "commands") else []
        if len(found) != 1:
            raise InputError(
                f"{reader.paths[0]} has {len(found) or 'no'} topic{'s' * bool(found)} {f'{given} ' * bool(given)}"
                f"with the {what} of {', '.join(wiring.names)}. Name one with --{what}, or give a --profile with the "
                f"driver's names. It has {', '.join(found or list(kinds)[:40]) or 'no topics'}."
            )
        return found[0]

    orders = [name for name, kind in arms.items() if kind == TRAJECTORY or any(w in name.lower() for w in ORDERS)]
    readings = [name for name, kind in arms.items() if kind == JOINTS and name not in orders]
    # A trajectory controller's own reference is what the servos got, also from an action that no bag shows.
    references = [name for name, kind in arms.items() if kind == REFERENCE]
    poses = wiring.topic(profile.object_topic)
    return (
        one("states", states, readings, profile.state_topic),
        one("commands", commands, references or orders, profile.controller),
        poses if kinds.get(poses) == POSE and wiring.rig.scene.object else "",
    )


def _is_about_arm(reader: AnyReader, wiring: Wiring, topic: str, kind: str) -> bool:
    if kind not in (JOINTS, ARRAY, TRAJECTORY, REFERENCE):
        return False
    heard = set[str]()
    for _, _, raw in islice(reader.messages(reader.topics[topic].connections), 50):
        message: Any = reader.deserialize(raw, kind)
        if kind == TRAJECTORY:
            heard.update(message.joint_names)
        else:
            names, positions = positions_in(message, kind, wiring)
            heard.update(names[: len(positions)])
    return heard >= set(wiring.names)
