"""Run one sealegs command on a policy and a profile. The launch ends when it does, and fails if it fails."""

import shlex

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited

from launch import Action, LaunchContext, LaunchDescription


def _ended(event: ProcessExited, context: LaunchContext) -> list[Action]:
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"sealegs ended with status {event.returncode}.")
    return [Shutdown()]


def _start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    command = [given["executable"], *shlex.split(given["command"]), given["run"], "--profile", given["profile"]]
    # Long enough for the arm to be brought to rest, before launch tries harder.
    patience = {"sigterm_timeout": "15", "sigkill_timeout": "15"}
    return [ExecuteProcess(cmd=[*command, *shlex.split(given["flags"])], output="screen", on_exit=_ended, **patience)]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("command", description="A sealegs command, with any flags"),
            DeclareLaunchArgument("run", description="A run folder or a policy file"),
            DeclareLaunchArgument("profile", description="A profile's name or file"),
            DeclareLaunchArgument("flags", default_value="", description="More flags, quoted as in a shell"),
            DeclareLaunchArgument("executable", default_value="sealegs", description="Where sealegs is"),
            OpaqueFunction(function=_start),
        ]
    )
