"""Gives ros2_control what it needs to drive a robot's motors, and hands the gate's commands over to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import yaml

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Indices
from bathypod.control.hardware.channel_map import places_in
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.robot.description import Robot
from bathypod.robot.names import find_joint
from bathypod.settings.bundled import bundled_folder
from bathypod.settings.hardware import Ros2Control

KEY = "hardware.ros2_control"
BROADCASTER = "joint_state_broadcaster"

_MOCK = "mock_components/GenericSystem"
_CLOSING_SPEED = 0.5
"""A controller that has been away brings each joint to the gate's command at this many rad/s."""


@dataclass(frozen=True)
class MotorController:
    name: str
    topic: str
    """It stands below the controller's name, as ros2_control has it."""
    package: str


CONTROLLERS = {
    "trajectory": MotorController(
        "joint_trajectory_controller", "joint_trajectory", "joint_trajectory_controller"
    ),
    "array": MotorController("forward_position_controller", "commands", "forward_command_controller"),
}


def motor_controller(robot: Robot) -> MotorController:
    """The controller that `hardware.motor_output` names, which must not be `none`."""
    if not robot.settings.motors:
        raise robot.settings.error("hardware.motor_output", "the robot has no motors")
    return CONTROLLERS[robot.settings.hardware.motor_output]


def needed_packages(robot: Robot) -> list[str]:
    """The packages of ros2_control that must be installed to drive its motors."""
    hardware = robot.settings.hardware
    if hardware.motor_output == "none":
        return []
    own = ["controller_manager", BROADCASTER, motor_controller(robot).package]
    return [*(own if hardware.ros2_control else []), "controller_manager_msgs"]


def control_description(robot: Robot, given: Ros2Control) -> str:
    """The URDF with its <ros2_control>. Only `plugin: urdf` keeps the URDF's own, which may name real motors."""
    settings, tree = robot.settings, ElementTree.fromstring(robot.skeleton.urdf)
    own = tree.findall("ros2_control")
    if given.plugin == "urdf":
        if not own:
            raise settings.error(f"{KEY}.plugin", "is 'urdf', but the URDF has no <ros2_control>")
        return robot.skeleton.urdf
    for name in given.joints:
        find_joint(settings, robot.skeleton, f"{KEY}.joints.{name}", name)
    tree[:] = [part for part in tree if part not in own]
    is_mock = given.plugin == "mock"
    system = SubElement(tree, "ros2_control", name="motors", type="system")
    hardware = SubElement(system, "hardware")
    SubElement(hardware, "plugin").text = _MOCK if is_mock else given.plugin
    _add_parameters(hardware, {"calculate_dynamics": "true"} if is_mock else given.parameters)
    for name, angle in zip(robot.joint_names, robot.lie.tolist(), strict=True):
        joint = SubElement(system, "joint", name=name)
        _add_parameters(joint, given.joints.get(name, {}))
        SubElement(joint, "command_interface", name="position")
        position = SubElement(joint, "state_interface", name="position")
        _add_parameters(position, {"initial_value": str(angle)} if is_mock else {})
        SubElement(joint, "state_interface", name="velocity")
    return ElementTree.tostring(tree, "unicode")


def controller_settings(robot: Robot) -> dict[str, Any]:
    """The shipped settings of the controllers, with this robot's joints."""
    document = yaml.safe_load((bundled_folder("config") / "ros2_control.yaml").read_text("utf-8"))
    for controller in CONTROLLERS.values():
        document[f"/**/{controller.name}"]["ros__parameters"]["joints"] = list(robot.joint_names)
    return document


def _add_parameters(element: Element, parameters: Mapping[str, str]) -> None:
    for name, text in parameters.items():
        SubElement(element, "param", name=name).text = text


def joint_order(robot: Robot, interfaces: Sequence[str]) -> Indices:
    """The robot's joints, in the order of a controller's interfaces. Those are named as `hip/position`."""
    joints = [name.removesuffix("/position") for name in interfaces if name.endswith("/position")]
    if interfaces and not joints:
        raise InputError(f"it takes {interfaces[0]}, which is no position")
    return np.argsort(places_in(joints, robot.joint_names))


class Handover:
    """The gate's commands may have moved on while the controller was away, so they are not sent at a stroke."""

    def __init__(self) -> None:
        self._gap: Array | None = None

    def lose(self) -> None:
        self._gap = None

    def positions(self, commands: Array, measured: Array, holding: bool) -> Array | None:
        """What to send in this tick. Once the controller was lost, nothing until the operator moves the robot."""
        if self._gap is None:
            if holding or not np.isfinite(measured).all():
                return None
            self._gap = measured - commands
        elif not holding:
            step = _CLOSING_SPEED * CONTROL_PERIOD
            self._gap = self._gap - np.clip(self._gap, -step, step)
        return commands + self._gap
