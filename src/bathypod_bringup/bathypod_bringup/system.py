"""Declares a launch's arguments, and makes the nodes that a robot, chain or bellows file needs."""

import json
import os
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_prefix, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from bathypod_bringup.endings import ExitWatch, stop_as_at_ctrl_c
from bathypod_bringup.parameters import UserParameters

HARDWARE = "hardware"
_PATIENT_EXIT = "setpriv --pdeathsig TERM env --ignore-signal=INT,HUP"
"""This goes before a C++ node. It handles Ctrl-C while it runs, but launch's repeat could kill it on its way out.

It also ends with a launch that is killed, as our own nodes do.
"""


RVIZ = {"rviz": ("false", "Open RViz with the shipped layout.")}
COMMON = {
    "robot": ("", "A bundled name, or a robot, chain or bellows file."),
    "set": ("", "Settings to override, as 'water.depth=30 gait.name=walk'."),
    "params_file": ("", "A ROS parameter file, with settings."),
    "controller": ("", "One of your own, as module:Class."),
    "namespace": ("", "For a second robot. It also prefixes every frame."),
    "enable_stamped_cmd_vel": ("false", "Expect cmd_vel as TwistStamped, and have Nav2 send that."),
    "nav2": ("false", "Start Nav2, with parameters that fit the robot."),
    "nav2_params": ("", "A file of Nav2's parameters, to lay over those. It implies nav2."),
    "record": ("", "A new folder in which to record a bag."),
    **RVIZ,
}


def describe_launch(
    arguments: Mapping[str, tuple[str | None, str]], start: Callable[[LaunchContext], list[Action]]
) -> LaunchDescription:
    """Each argument has its default, or None if it is required, and its description."""
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


class System:
    """Asks `launch_plan` what the file needs. That also checks the file, and compiles the kernels."""

    def __init__(self, context: LaunchContext, settings: Mapping[str, str] = {}, real: bool = False) -> None:
        """`settings` has the key that each of the launch's own arguments overrides.

        All of a `real` robot lives under `hardware/`, where nothing else may be launched.
        """
        given = context.launch_configurations
        self._given, self._real = given, real
        overrides = split_overrides(self.text("set"))
        keys = {"controller": "controller.plugin", **settings}
        overrides += [f"{key}={given[name]}" for name, key in keys.items() if given.get(name)]
        own, pushed = self.text("namespace").strip("/"), given.get("ros_namespace", "").strip("/")
        plain = f"{pushed}/{own}".strip("/")
        if HARDWARE in plain.split("/"):
            raise RuntimeError(f"'{HARDWARE}' is kept for real robots, and robot.launch.py adds it by itself")
        self.namespace = f"{own}/{HARDWARE}".strip("/") if real else own
        """The nodes run here, inside any namespace that an outer launch has pushed."""
        self.full_namespace = "".join(f"/{part}" for part in (pushed, self.namespace) if part)
        self.frame_prefix = f"{plain}/" if plain else ""
        self._parameters = UserParameters(context, plain, real)
        if real and not (self.text("robot") or self._parameters.of_all.get("robot")):
            raise RuntimeError("a real robot has no default; add robot:=FILE")
        nav2 = "nav2_params" in given and bool(self.flag("nav2") or self.text("nav2_params"))
        asked = json.dumps({**self._parameters.of_all, "nav2": nav2})
        self._plan = ask("launch_plan", self.text("robot"), asked, *overrides)
        self.navigation: dict[str, Any] = self._plan["navigation"]
        """What Nav2 needs to know of the robot, if it is to be started."""
        self.needed: list[str] = self._plan["nodes"]
        self.camera: dict[str, Any] = self._plan["camera"]
        stop_as_at_ctrl_c(context)

    def text(self, argument: str) -> str:
        return self._given[argument]

    def flag(self, argument: str) -> bool:
        value = self.text(argument).lower()
        if value not in ("true", "false", "1", "0"):
            raise RuntimeError(f"{argument}:={value} should be true or false")
        return value in ("true", "1")

    def node(self, name: str, vital: bool = False, members: Sequence[str] = (), **parameters: Any) -> Node:
        """Make one of our nodes, or a process of several `members`. The launch ends when a `vital` one does.

        A real robot's controllers and drivers start again if they die. The gate then holds, or is disarmed.
        """
        texts = {
            "robot": self._plan["robot"],
            "set": shlex.join(self._plan["overrides"]),
            "frame_prefix": self.frame_prefix,
        }
        restarts = self._real and name in ("controllers", *self.needed, *self._plan["drivers"])
        users = {key: value for each in members or [name] for key, value in self._parameters.of(each).items()}
        return Node(
            package="bathypod_nodes",
            executable=name,
            namespace=self.namespace,
            parameters=[{**verbatim(texts), **parameters, **users}],
            arguments=list(members),
            output="screen",
            on_exit=ExitWatch(name, vital) if vital or restarts else None,
            respawn=restarts,
            respawn_delay=0.5,
            # Launch would otherwise kill the gate and the drivers 10 s after Ctrl-C.
            sigterm_timeout=str(2 * self._plan["shutdown_limit"]),
        )

    def controllers(self, lockstep: bool, **gate: bool) -> list[Node]:
        """`gate` has parameters of safety_gate. On a real robot the others share one process."""
        gait: dict[str, Any] = {"enable_stamped_cmd_vel": self.flag("enable_stamped_cmd_vel")}
        gait["localiser"] = self._real and self.flag("localiser")
        gait["rehearse"], gait["nav2"] = gate.get("rehearse", False), bool(self.navigation)
        gate |= {"recording": bool(self.text("record")), "others_together": self._real}
        extras = {"gait_generator": gait, "safety_gate": gate}
        members = [name for name in self.needed if self._real and name != "safety_gate"]
        apart = [
            self.node(name, lockstep=lockstep, **extras.get(name, {}))
            for name in self.needed
            if name not in members
        ]
        return (
            [*apart, self.node("controllers", members=members, together=True, **gait)] if members else apart
        )

    def drivers(self) -> list[Node]:
        if self._plan["unserved"]:
            raise RuntimeError(self._plan["unserved"])
        if missing := [name for name in self._plan["packages"] if name not in get_packages_with_prefixes()]:
            raise RuntimeError(
                f"ros2_control is not installed: the motors need {', '.join(missing)}. "
                "Run `rosdep install --from-paths src --ignore-src`"
            )
        return [self.node(name) for name in self._plan["drivers"]]

    def recorder(self, lockstep: bool) -> list[Node]:
        """A folder that will not do for `record:=` stops the launch before anything has started."""
        if not (given := self.text("record")):
            return []
        folder = Path(given).expanduser().resolve()
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise RuntimeError(f"record:={given} exists; choose another folder")
        parent = next(path for path in folder.parents if path.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK)):
            raise RuntimeError(f"record:={given} cannot be made in {parent}")
        stamped, texts = self.flag("enable_stamped_cmd_vel"), verbatim({"folder": str(folder)})
        return [self.node("recorder", lockstep=lockstep, enable_stamped_cmd_vel=stamped, **texts)]

    def state_publisher(self) -> Node:
        texts = verbatim({"robot_description": self._plan["urdf"], "frame_prefix": self.frame_prefix})
        name = "robot_state_publisher"
        return self.ros_node(name, name, {**texts, "publish_frequency": 50.0})

    def ros_node(
        self, package: str, executable: str, parameters: dict[str, Any], /, *files: str, **options: Any
    ) -> Node:
        """Make one of ROS's own C++ nodes."""
        return Node(
            package=package,
            executable=executable,
            exec_name=executable,
            prefix=_PATIENT_EXIT,
            namespace=self.namespace,
            parameters=[parameters, *files],
            **options,
        )


def split_overrides(text: str) -> list[str]:
    """A value may have spaces with no quotes of its own, as in `water.depth=30 m gait.name=walk`."""
    overrides: list[str] = []
    for word in shlex.split(text):
        if overrides and "=" not in word:
            overrides[-1] += f" {word}"
        else:
            overrides.append(word)
    return overrides


def ask(planner: str, *arguments: str) -> Any:
    """Get the answer of a program that runs in the core's own Python."""
    program = Path(get_package_prefix("bathypod_nodes"), "lib", "bathypod_nodes", planner)
    answer = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    if answer.returncode:
        raise RuntimeError(answer.stderr.strip())
    return json.loads(answer.stdout)


def verbatim(texts: dict[str, str]) -> dict[str, ParameterValue]:
    """Launch would otherwise read each as YAML."""
    return {key: ParameterValue(text, value_type=str) for key, text in texts.items()}
