"""Mends what published URDFs hold beyond the plain format, and the inertias that no body can have.

The text itself is changed, so that every reader of it agrees.
"""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from xml.etree.ElementTree import Element

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.robot.urdf.elements import (
    LIMITS,
    add_fixed_link,
    blaming,
    inertia_of,
    joint_end,
    link_tree,
    listed,
    mass_of,
    number,
    numbers,
    origin_of,
    put,
    set_inertial,
    set_origin,
)
from bathypod.water.shapes import Solid

_ENDS = ("lower", "upper")

_ROUNDING, _SMALL = 0.005, 0.3
"""Errors, as shares of the link's largest moment: one that is not worth a note, and one that is mended."""
_NEGLIGIBLE = 1e-3
"""An inertia that hardly counts, as a share of the robot's mass times its size squared."""
_PLACEHOLDER, _LEAST_PLACEHOLDER = 2.0, 1.0
"""A radius of gyration over this many times the robot's size, and this many metres, was never measured."""

_REPLACED = "the inertia is absurd ({}), and was REPLACED by that of the link's shapes, evenly filled"
_KEPT = "the inertia ({}) is too large for a robot of this size, but was kept; check it"
_NEAREST = "no body has this inertia (off by {} of its largest moment), so the nearest possible is used"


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
    root = link_tree(robot)[0]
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
            given = {key: number(limit, key, "0") for key in LIMITS}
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


def mend_inertias(robot: Element, shapes: Sequence[Solid], size: float) -> list[str]:
    """Mends the inertias of a robot that is `size` across. Returns notes that name the links, and the worst figure."""
    negligible = _NEGLIGIBLE * mass_of(robot.findall("link")) * size**2
    found: dict[str, list[tuple[float, str, Element]]] = {}
    for link in robot.findall("link[inertial]"):
        with blaming(link):
            for note, rank, figure in _mend_inertia(link, shapes, size, negligible):
                found.setdefault(note, []).append((rank, figure, link))
    return [
        f"{listed([link for *_, link in rows])}: "
        + note.format(("up to " if len(rows) > 1 else "") + max(row[:2] for row in rows)[1])
        for note, rows in found.items()
    ]


def _mend_inertia(
    link: Element, shapes: Sequence[Solid], size: float, negligible: float
) -> Iterator[tuple[str, float, str]]:
    """Yields each note, how bad the link's case is, and its figure."""
    inertial = link.findall("inertial")[0]
    mass, inertia = mass_of([link]), inertia_of(inertial)
    moments, axes = np.linalg.eigh(inertia)
    most, nearest = np.abs(moments).max(), _nearest_possible(moments)
    error = 3 * np.abs(nearest - moments).max()  # How far one moment is past the sum of the others.
    is_filler = not np.ptp(inertia)  # Six equal numbers, as is the custom in a dummy link.
    if error > max(_SMALL * most, negligible) and not is_filler:
        raise InputError(
            "no body has the principal inertias {:.3g}, {:.3g} and {:.3g}: ".format(*moments)
            + "each must be positive, and at most the sum of the other two"
        )
    if shapes and most > max(mass * size**2, negligible):
        figure = f"{most:.4g} kg m^2 on " + (f"{mass:.3g} kg" if mass >= 1 else f"{1000 * mass:.3g} g")
        is_absurd = most > mass * max(_PLACEHOLDER * size, _LEAST_PLACEHOLDER) ** 2
        yield _REPLACED if is_absurd else _KEPT, -mass / most, figure
        if is_absurd:
            own = [shape for shape in shapes if shape.link == link.get("name")]
            rotation, _ = origin_of(inertial)
            set_inertial(link, mass, mass * rotation.T @ _gyration(own, mass) @ rotation)
            return
    if error > 0:
        set_inertial(link, mass, axes * nearest @ axes.T)
    if error > _ROUNDING * most and not is_filler:
        yield _NEAREST, error / most, f"{min(error / most, 1):.0%}"


def _nearest_possible(moments: Array) -> Array:
    """Returns the possible moments that are nearest to ascending principal ones: a flat body's, or a thin rod's."""
    least, middle, most = moments
    excess = max(most - least - middle, 0.0) / 3
    if least + excess >= 0:
        return moments + excess * np.array([1, 1, -1])
    return max(middle + most, 0.0) / 2 * np.array([0, 1, 1])


def _gyration(shapes: Sequence[Solid], mass: float) -> Array:
    """Returns the inertia per kg of evenly filled shapes about their centre, or with none, of a ball of water."""
    if not shapes:
        return 0.4 * math.cbrt(3 * mass / (4000 * math.pi)) ** 2 * np.eye(3)
    filled = pin.Inertia.Zero()
    for shape in shapes:
        bulk = shape.bulk
        own = pin.Inertia(bulk.volume, bulk.centre, bulk.volume * np.diag(bulk.spread.sum() - bulk.spread))
        filled += pin.SE3(shape.rotation, shape.position) * own
    return filled.inertia / filled.mass
