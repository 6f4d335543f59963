"""Reads and writes a URDF's elements, and checks what the URDF parser would pass over.

Given a malformed number, that parser prints a line and goes on without the link's mass or shapes.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError, suggest
from bathypod.base.records import Array
from bathypod.settings.chain import MAX_JOINTS

LIMITS = ("lower", "upper", "effort", "velocity")
_JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")
_INERTIA_KEYS = ["i" + "".join(sorted(row + column)) for row in "xyz" for column in "xyz"]
_MOST_LISTED = 20


def numbers(element: Element | None, attribute: str, count: int, default: str | None = None) -> Array:
    """Returns the `count` finite numbers in an attribute."""
    text = default if element is None else element.get(attribute, default)
    if text is None:
        raise InputError(f"'{attribute}' is missing")
    return numbers_in(text, count, f'{attribute}="{text}"')


def number(element: Element | None, attribute: str, default: str | None = None) -> float:
    """Returns the one finite number in an attribute."""
    return numbers(element, attribute, 1, default).item()


def numbers_in(text: str, count: int, label: str) -> Array:
    """Returns the `count` finite numbers in a text, which errors call by its `label`."""
    if "${" in text or "$(" in text:
        raise InputError(
            f"{label} is xacro, which is evaluated only in a .xacro file or one with xacro: tags"
        )
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = []
    # Python reads more than the parser does, such as 1_000.
    if len(values) != count or not all(map(math.isfinite, values)) or "_" in text or not text.isascii():
        wanted = "a number" if count == 1 else f"{count} numbers separated by spaces"
        raise InputError(f"{label} should be {wanted}, in SI units and with a decimal point")
    return np.array(values)


def origin_of(element: Element) -> tuple[Array, Array]:
    """Returns the rotation and the position in an element's <origin>."""
    origin = element.find("origin")
    return pin.rpy.rpyToMatrix(numbers(origin, "rpy", 3, "0 0 0")), numbers(origin, "xyz", 3, "0 0 0")


def axis_of(joint: Element) -> Array:
    """Returns a joint's axis as it is written, which need not have unit length."""
    return numbers(joint.find("axis"), "xyz", 3, "1 0 0")


def mass_of(links: Iterable[Element]) -> float:
    """Returns the total mass of these links."""
    inertials = (link.find("inertial") for link in links)
    return sum(number(inertial.find("mass"), "value") for inertial in inertials if inertial is not None)


def inertia_of(inertial: Element) -> Array:
    """Returns the 3 x 3 tensor in an <inertial>."""
    return np.reshape([number(inertial.find("inertia"), key) for key in _INERTIA_KEYS], (3, 3))


def joint_end(joint: Element, role: str) -> str:
    """Returns the name of a joint's parent or child link, or an empty one if it has none."""
    return next((end.get("link", "") for end in joint.findall(role)), "")


def link_tree(robot: Element) -> tuple[str, dict[str, Element]]:
    """Returns the root link, and the joint above each link that it reaches. A parent comes before its children."""
    below: dict[str, list[Element]] = {link.attrib["name"]: [] for link in robot.findall("link")}
    for joint in robot.findall("joint"):
        below[joint_end(joint, "parent")].append(joint)
    root = min(below.keys() - {joint_end(joint, "child") for joint in robot.findall("joint")}, default="")
    joints = below.get(root, [])
    for joint in joints:
        joints += below[joint_end(joint, "child")]
    return root, {joint_end(joint, "child"): joint for joint in joints}


def put(element: Element, path: str, **attributes: Any) -> Element:
    """Sets texts, numbers or vectors on the element at a `path` below this one, which is made if it is missing."""
    for tag in path.split("/"):
        element = SubElement(element, tag) if (found := element.find(tag)) is None else found
    element.attrib |= {key: " ".join(map(str, np.atleast_1d(value))) for key, value in attributes.items()}
    return element


def set_origin(element: Element, rotation: Array, position: Array) -> None:
    """Replaces an element's <origin>."""
    element[:] = [child for child in element if child.tag != "origin"]
    put(element, "origin", xyz=position, rpy=pin.rpy.matrixToRpy(rotation))


def set_inertial(link: Element, mass: float, inertia: Array) -> None:
    """Gives a link a mass, and a 3 x 3 tensor in the axes of its <inertial>."""
    put(link, "inertial/mass", value=mass)
    put(link, "inertial/inertia", **dict(zip(_INERTIA_KEYS, inertia.flat, strict=True)))


def add_joint(robot: Element, name: str, kind: str, parent: str, child: str) -> Element:
    """Adds a joint between two links, and returns it."""
    joint = SubElement(robot, "joint", name=name, type=kind)
    put(joint, "parent", link=parent)
    put(joint, "child", link=child)
    return joint


def add_fixed_link(robot: Element, name: str, parent: str = "", child: str = "") -> tuple[Element, Element]:
    """Adds a link under `parent` or above `child`, and returns it and its joint."""
    while name in {element.get("name") for element in robot}:
        name += "_"
    link = SubElement(robot, "link", name=name)
    return link, add_joint(robot, name, "fixed", parent or name, child or name)


@contextmanager
def blaming(element: Element) -> Iterator[None]:
    """Puts a link's or a joint's name before any error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{listed([element])}: {error}") from None


def listed(elements: Sequence[Element]) -> str:
    """Returns the names of these links or joints, as a message lists them."""
    names = ", ".join(f"'{element.get('name')}'" for element in elements[:_MOST_LISTED])
    more = f" and {len(elements) - _MOST_LISTED} more" if len(elements) > _MOST_LISTED else ""
    return f"{elements[0].tag}{'s' if len(elements) > 1 else ''} {names}{more}"


def check_urdf(robot: Element) -> None:
    """Raises an error that names the first link or joint that cannot be right."""
    if robot.tag != "robot" or not robot.get("name"):
        raise InputError('this is not a URDF, which starts with <robot name="...">')
    if sum(joint.get("type") != "fixed" for joint in robot.findall("joint")) > MAX_JOINTS:
        raise InputError(f"the limit is {MAX_JOINTS} moving joints")
    for tag, check in (("link", _check_link), ("joint", _check_joint)):
        seen = set()
        for element in robot.findall(tag):
            name = element.get("name")
            with blaming(element):
                if not name or name in seen:
                    raise InputError("it needs a name of its own")
                for part in element.findall(".//origin/.."):
                    origin_of(part)
                check(element)
            seen.add(name)
    _check_tree(robot)


def _check_link(link: Element) -> None:
    if mass_of([link]) < 0:
        raise InputError("its mass is negative")
    for inertial in link.findall("inertial")[:1]:
        inertia_of(inertial)


def _check_joint(joint: Element) -> None:
    kind = joint.get("type")
    if kind not in _JOINT_TYPES:
        raise InputError(f"the type '{kind}' is not supported; use {', '.join(_JOINT_TYPES)}")
    if kind == "fixed":
        return
    if not axis_of(joint).any():
        raise InputError("its axis is zero")
    limit, dynamics = joint.find("limit"), joint.find("dynamics")
    if limit is None and kind != "continuous":
        raise InputError("it needs a <limit>")
    if kind != "continuous" and number(limit, "lower", "0") > number(limit, "upper", "0"):
        raise InputError("its lower limit is above its upper one")
    if min(number(dynamics, key, "0") for key in ("damping", "friction")) < 0:
        raise InputError("its damping and friction cannot be negative")


def _check_tree(robot: Element) -> None:
    links, children = dict.fromkeys(link.attrib["name"] for link in robot.findall("link")), set()
    for joint in robot.findall("joint"):
        for name in (joint_end(joint, "parent"), child := joint_end(joint, "child")):
            if name not in links:
                raise InputError(f"joint '{joint.get('name')}': no link '{name}'; {suggest(name, links)}")
        if child in children:
            raise InputError(
                f"link '{child}' has two parents, which makes a closed linkage; the links must form a tree"
            )
        children.add(child)
    root, reached = link_tree(robot)
    if (apart := sorted(links.keys() - {root, *reached})) or not links:
        names = ", ".join(apart[:5]) or "there are none"
        raise InputError(f"the links must form one tree; not joined to the rest: {names}")
