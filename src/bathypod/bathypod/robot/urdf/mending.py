"""Rewrites what published URDFs hold beyond the plain format, so that every reader of the text agrees."""

import math
from copy import deepcopy
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.robot.urdf.elements import blaming, joint_end, listed, numbers, origin_of, set_origin

_ENDS = ("lower", "upper")


def mend_dialect(robot: Element) -> list[str]:
    """Before the URDF is checked. Returns notes on what had to be assumed."""
    robot.attrib.pop("version", None)
    for part in robot.findall("link") + robot.findall("joint"):
        with blaming(part):
            for origin in part.findall(".//origin[@quat_xyzw]"):
                _quaternion_to_rpy(origin)
            for collision in part.findall("collision/geometry/capsule/../.."):
                _split_capsule(part, collision)
    _fix_world_joint(robot)
    return _mend_limits(robot)


def fix_mimics(robot: Element) -> tuple[dict[str, str], list[str]]:
    """Fix each joint that mimics another, where that one rests.

    Returns a note too, and for each link beyond such a joint, why it cannot be driven.
    """
    joints = {joint.attrib["name"]: joint for joint in robot.findall("joint")}
    followers = [j for j in joints.values() if j.find("mimic") is not None and j.get("type") != "fixed"]

    def rest(joint: Element, depth: int = 0) -> float:
        mimic, limit = joint.find("mimic"), joint.find("limit")
        if mimic is None:
            ends = (numbers(limit, key, default="0")[0] for key in _ENDS)
            return float(np.clip(0.0, *ends)) if joint.get("type") in ("revolute", "prismatic") else 0.0
        if mimic.get("joint") not in joints or depth > len(followers):
            raise InputError(f"it mimics '{mimic.get('joint')}', which is no independent joint")
        leader = rest(joints[mimic.attrib["joint"]], depth + 1)
        return (
            numbers(mimic, "multiplier", default="1")[0] * leader + numbers(mimic, "offset", default="0")[0]
        )

    for joint in followers:
        with blaming(joint):
            axis = numbers(joint.find("axis"), "xyz", 3, "1 0 0")
            travel, (rotation, position) = rest(joint) * axis / np.linalg.norm(axis), origin_of(joint)
        if joint.get("type") == "prismatic":
            set_origin(joint, rotation, position + rotation @ travel)
        else:
            set_origin(joint, rotation @ pin.exp3(travel), position)
        joint.set("type", "fixed")
    beyond = [(joint_end(joint, "child"), joint.attrib["name"]) for joint in followers]
    for link, name in beyond:
        beyond += [(joint_end(j, "child"), name) for j in joints.values() if joint_end(j, "parent") == link]
    for joint in followers:
        joint.remove(joint.findall("mimic")[0])
    note = "<mimic> is not followed. Each is fixed where the joint that it mimics rests"
    reason = (
        "joint '{}': <mimic> is not supported in a leg, or with muscles; make the joint fixed or independent"
    )
    return {link: reason.format(name) for link, name in beyond}, [
        f"{listed(followers)}: {note}"
    ] if followers else []


def turn_upright(robot: Element, forward: Array, up: Array) -> None:
    """Hang the robot under a new root link, whose x and z are these axes of the old one."""
    children = {joint_end(joint, "child") for joint in robot.findall("joint")}
    root = next(link.attrib["name"] for link in robot.findall("link") if link.get("name") not in children)
    joint = add_fixed_link(robot, f"{root}_upright", child=root)[1]
    set_origin(joint, np.array([forward, np.cross(up, forward), up]), np.zeros(3))


def add_fixed_link(robot: Element, name: str, parent: str = "", child: str = "") -> tuple[Element, Element]:
    """A new link, under `parent` or above `child`, and its joint."""
    while name in {element.get("name") for element in robot}:
        name += "_"
    link, joint = SubElement(robot, "link", name=name), SubElement(robot, "joint", name=name, type="fixed")
    SubElement(joint, "parent", link=parent or name)
    SubElement(joint, "child", link=child or name)
    return link, joint


def _quaternion_to_rpy(origin: Element) -> None:
    quaternion = numbers(origin, "quat_xyzw", 4)
    if "rpy" in origin.attrib or not math.isclose(np.linalg.norm(quaternion), 1, abs_tol=0.05):
        raise InputError("an origin takes either rpy, or a quat_xyzw of length 1")
    del origin.attrib["quat_xyzw"]
    rpy = pin.rpy.matrixToRpy(pin.Quaternion(quaternion).normalized().matrix())
    origin.set("rpy", " ".join(map(str, rpy)))


def _split_capsule(link: Element, collision: Element) -> None:
    """Into a cylinder and two balls, whose overlap counts once."""
    capsule, (rotation, position) = collision.findall("geometry/capsule")[0], origin_of(collision)
    for end in (-0.5, 0.5):
        ball = deepcopy(collision)
        ball.findall("geometry/capsule")[0].tag = "sphere"
        set_origin(ball, rotation, position + end * numbers(capsule, "length") * rotation[:, 2])
        link.append(ball)
    capsule.tag = "cylinder"


def _fix_world_joint(robot: Element) -> None:
    """The root is free anyway, so a floating joint from a bare root link only places the robot.

    robot_state_publisher would leave a gap in TF there.
    """
    children = {child.get("link") for child in robot.findall("joint/child")}
    bare = {link.get("name") for link in robot.findall("link") if link.find("collision") is None} - children
    joints = [j for j in robot.findall("joint") if any(p.get("link") in bare for p in j.findall("parent"))]
    if len(joints) == 1 and joints[0].get("type") == "floating":
        joints[0].set("type", "fixed")


def _mend_limits(robot: Element) -> list[str]:
    """CAD exporters write 0 for a limit that nobody entered, and Gazebo takes -1 for none."""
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
            given = {key: numbers(limit, key, default="0")[0] for key in (*_ENDS, "effort", "velocity")}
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
