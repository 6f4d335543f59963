"""Rewrites what published URDFs hold beyond the plain format, so that every reader of the text agrees."""

import math
from copy import deepcopy
from xml.etree.ElementTree import Element

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.robot.urdf.elements import (
    add_fixed_link,
    blaming,
    joint_end,
    joints_above,
    listed,
    number,
    numbers,
    origin_of,
    put,
    set_origin,
)

_ENDS = ("lower", "upper")


def mend_dialect(robot: Element) -> list[str]:
    """Makes a URDF plain before it is checked. Returns notes on what had to be assumed."""
    robot.attrib.pop("version", None)
    for part in robot.findall("link") + robot.findall("joint"):
        with blaming(part):
            for origin in part.findall(".//origin[@quat_xyzw]"):
                _quaternion_to_rpy(origin)
            for collision in part.findall("collision/geometry/capsule/../.."):
                _split_capsule(part, collision)
    _fix_world_joint(robot)
    return _mend_limits(robot)


def turn_upright(robot: Element, forward: Array, up: Array) -> None:
    """Hangs the robot under a new root link, whose x and z are these axes of the old one."""
    root = next(iter(joints_above(robot)))
    joint = add_fixed_link(robot, f"{root}_upright", child=root)[1]
    set_origin(joint, np.array([forward, np.cross(up, forward), up]), np.zeros(3))


def _quaternion_to_rpy(origin: Element) -> None:
    quaternion = numbers(origin, "quat_xyzw", 4)
    if "rpy" in origin.attrib or not math.isclose(np.linalg.norm(quaternion), 1, abs_tol=0.05):
        raise InputError("an origin takes either rpy, or a quat_xyzw of length 1")
    del origin.attrib["quat_xyzw"]
    put(origin, ".", rpy=pin.rpy.matrixToRpy(pin.Quaternion(quaternion).normalized().matrix()))


def _split_capsule(link: Element, collision: Element) -> None:
    """Turns a capsule into a cylinder and two balls, whose overlap counts once."""
    capsule, (rotation, position) = collision.findall("geometry/capsule")[0], origin_of(collision)
    for end in (-0.5, 0.5):
        ball = deepcopy(collision)
        ball.findall("geometry/capsule")[0].tag = "sphere"
        set_origin(ball, rotation, position + end * number(capsule, "length") * rotation[:, 2])
        link.append(ball)
    capsule.tag = "cylinder"


def _fix_world_joint(robot: Element) -> None:
    """Fixes a floating joint from a bare root link, which only places a robot whose root is free anyway.

    robot_state_publisher would leave a gap in TF there.
    """
    children = {joint_end(joint, "child") for joint in robot.findall("joint")}
    bare = {link.get("name") for link in robot.findall("link") if link.find("collision") is None} - children
    joints = [joint for joint in robot.findall("joint") if joint_end(joint, "parent") in bare]
    if len(joints) == 1 and joints[0].get("type") == "floating":
        joints[0].set("type", "fixed")


def _mend_limits(robot: Element) -> list[str]:
    """Mends the limits that nobody entered, for which CAD exporters write 0 and Gazebo takes -1. Returns notes."""
    found: dict[str, list[Element]] = {}
    # Among joints that do have a range, one from 0 to 0 is meant to be locked.
    ranges = [limit.get(key, "") for limit in robot.findall("joint[@type='revolute']/limit") for key in _ENDS]
    any_range = any(text.strip("-+0. ") for text in ranges)
    for joint in robot.findall("joint"):
        kind, limit, problems = joint.get("type"), joint.find("limit"), []
        if kind == "fixed":  # The parser would check these, though they mean nothing.
            joint[:] = [part for part in joint if part.tag not in ("limit", "dynamics", "safety_controller")]
            continue
        with blaming(joint):
            given = {key: number(limit, key, "0") for key in (*_ENDS, "effort", "velocity")}
        ranged = any_range and limit is not None and any(map(limit.get, _ENDS))
        if kind == "revolute" and not ranged:
            joint.set("type", "continuous")
            problems.append("no range is given, so there are no stops")
        elif kind != "continuous" and limit is not None and given["lower"] == given["upper"]:
            problems.append("the lower and upper limits are equal, so the joint cannot move")
        for key in ("effort", "velocity"):
            if limit is not None and (limit.get(key) is None or given[key] < 0):
                limit.set(key, "0")
                problems.append(f"no {key} limit is given, so there is none")
        for problem in problems:
            found.setdefault(problem, []).append(joint)
    return [f"{listed(joints)}: {problem}" for problem, joints in found.items()]
