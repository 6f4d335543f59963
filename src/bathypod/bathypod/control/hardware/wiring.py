"""Checks that a list of outputs drives each actuator exactly once."""

from collections.abc import Sequence

import numpy as np

from bathypod.errors import InputError, suggest
from bathypod.robot.description import Robot
from bathypod.vectors import Indices


def places_in(order: Sequence[str | None], names: Sequence[str]) -> Indices:
    """Where each of `names` stands in `order`, in which None is a spare output."""
    for name in filter(None, order):
        if name not in names:
            raise InputError(f"the robot has no '{name}'; {suggest(name, names)}")
        if order.count(name) > 1:
            raise InputError(f"'{name}' is listed twice")
    if missing := [name for name in names if name not in order]:
        raise InputError(f"it lacks {', '.join(missing)}")
    return np.array([order.index(name) for name in names], int)


def motor_order(robot: Robot, output: str, order: Sequence[str]) -> list[int]:
    """The robot's joints, in the order in which ros2_control takes them."""
    settings = robot.settings
    if output not in ("trajectory", "array"):
        raise settings.error("hardware.motor_output", f"should be none, trajectory or array, not '{output}'")
    if not settings.motors:
        raise settings.error("hardware.motor_output", "the robot has no motors")
    try:
        places = places_in(order or (robot.joint_names if output == "trajectory" else ()), robot.joint_names)
    except InputError as error:
        raise settings.error("hardware.joint_order", str(error)) from None
    return np.argsort(places).tolist()
