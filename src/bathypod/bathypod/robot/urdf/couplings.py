"""Finds the joints of a URDF that cannot move on their own: those that mimic another, and closed linkages.

A URDF's links form a tree, so each simulator has its own tag to close a loop.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError
from bathypod.robot.urdf.elements import (
    axis_of,
    blaming,
    joint_end,
    link_tree,
    listed,
    number,
    origin_of,
    set_origin,
)

_CLOSURES = (
    "gazebo/joint",
    "gazebo/plugin",
    "loop_joint",
    "loop",
    "constraint",
    "mujoco/equality/*",
    "{*}ball_constraint",
)
_ENDS = {
    *("parent", "child", "parent_link", "child_link"),  # Gazebo.
    *("link1", "link2", "ball_constraint_body_A", "ball_constraint_body_B"),  # Drake.
    *("predecessor", "successor"),  # URDF+.
}


def fix_couplings(robot: Element) -> tuple[dict[str, str], list[str]]:
    """Fixes each joint that mimics another, where that one rests.

    Returns why each link that such a joint or a closed linkage moves cannot be driven, and any note.
    """
    joints = {joint.attrib["name"]: joint for joint in robot.findall("joint")}
    root, above = link_tree(robot)
    moved_by: dict[str, list[Element]] = {root: []}
    for link, joint in above.items():
        own = [] if joint.get("type") == "fixed" else [joint]
        moved_by[link] = moved_by[joint_end(joint, "parent")] + own
    followers = [j for j in joints.values() if j.find("mimic") is not None and j.get("type") != "fixed"]
    reasons = {
        link: f"joint '{joint.get('name')}': <mimic> is not supported in a leg, or with muscles; "
        "make the joint fixed or independent"
        for link, moving in moved_by.items()
        for joint in reversed(moving)
        if joint in followers
    }
    for closure in reversed([each for path in _CLOSURES for each in robot.findall(path)]):
        if len(ends := [name for name in _ends(closure) if name in moved_by]) == 2:
            loop = set(moved_by[ends[0]]) ^ set(moved_by[ends[1]])
            reason = (
                f"'{closure.get('name', closure.tag)}' joins '{ends[0]}' to '{ends[1]}' in a closed linkage, which is "
                "not supported in a leg, or with muscles; take out its rods, and drive the leg's own joints"
            )
            reasons |= {link: reason for link, moving in moved_by.items() if loop.intersection(moving)}
    for joint in followers:
        with blaming(joint):
            travel = _rest(joint, joints) * axis_of(joint) / np.linalg.norm(axis_of(joint))
        rotation, position = origin_of(joint)
        if joint.get("type") == "prismatic":
            set_origin(joint, rotation, position + rotation @ travel)
        else:
            set_origin(joint, rotation @ pin.exp3(travel), position)
    for joint in followers:
        joint.set("type", "fixed")
        joint.remove(joint.findall("mimic")[0])
    note = "<mimic> is not followed. Each is fixed where the joint that it mimics rests"
    return reasons, [f"{listed(followers)}: {note}"] if followers else []


def _rest(joint: Element, others: dict[str, Element]) -> float:
    """Returns where a joint rests: at zero or the limit nearest to it, or where its leader among `others` puts it."""
    mimic = joint.find("mimic")
    if mimic is None:
        lower, upper = (number(joint.find("limit"), key, "0") for key in ("lower", "upper"))
        return min(max(0.0, lower), upper) if joint.get("type") in ("revolute", "prismatic") else 0.0
    if (name := mimic.get("joint", "")) not in others:
        raise InputError(f"it mimics '{name}', which is no independent joint")
    leader = _rest(others[name], {key: each for key, each in others.items() if key != name})
    return number(mimic, "multiplier", "1") * leader + number(mimic, "offset", "0")


def _ends(closure: Element) -> Iterator[str]:
    """Yields the names that a closure gives, among which are those of the two links that it joins."""
    yield from (closure.get(key, "") for key in ("body1", "body2"))  # MuJoCo.
    for end in closure:
        if end.tag.rpartition("}")[2] in _ENDS:
            yield (end.get("link") or end.get("name") or end.text or "").strip().rpartition("::")[2]
