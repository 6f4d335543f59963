"""A URDF's numbers and poses, and checks of what the URDF parser would pass over.

Given a malformed number, that parser prints a line and goes on without the link's mass or shapes.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError, suggest
from bathypod.base.records import Array
from bathypod.settings.chain import MAX_JOINTS

_JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")
_KEYS = [["i" + "".join(sorted(row + column)) for column in "xyz"] for row in "xyz"]
_MOST_LISTED = 20


def numbers(element: Element | None, attribute: str, count: int = 1, default: str | None = None) -> Array:
    """The finite numbers in an attribute."""
    text = default if element is None else element.get(attribute, default)
    if text is None:
        raise InputError(f"'{attribute}' is missing")
    return numbers_in(text, count, f'{attribute}="{text}"')


def numbers_in(text: str, count: int, label: str) -> Array:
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
    """The rotation and position in an element's <origin>."""
    origin = element.find("origin")
    return pin.rpy.rpyToMatrix(numbers(origin, "rpy", 3, "0 0 0")), numbers(origin, "xyz", 3, "0 0 0")


def set_origin(element: Element, rotation: Array, position: Array) -> None:
    element[:] = [child for child in element if child.tag != "origin"]
    xyz, rpy = (" ".join(map(str, values)) for values in (position, pin.rpy.matrixToRpy(rotation)))
    SubElement(element, "origin", xyz=xyz, rpy=rpy)


def joint_end(joint: Element, role: str) -> str:
    """Returns the name of a joint's parent or child link."""
    return joint.findall(role)[0].attrib["link"]


def inertia_of(inertial: Element) -> Array:
    tensor = inertial.find("inertia")
    return np.array([[numbers(tensor, key)[0] for key in row] for row in _KEYS])


def set_inertia(inertial: Element, inertia: Array) -> None:
    for key, value in zip(np.ravel(_KEYS), inertia.ravel(), strict=True):
        inertial.findall("inertia")[0].set(str(key), str(value))


@contextmanager
def blaming(element: Element) -> Iterator[None]:
    """Puts a link's or a joint's name before any error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{listed([element])}: {error}") from None


def listed(elements: Sequence[Element]) -> str:
    """Links or joints, by name."""
    names = ", ".join(f"'{element.get('name')}'" for element in elements[:_MOST_LISTED])
    more = f" and {len(elements) - _MOST_LISTED} more" if len(elements) > _MOST_LISTED else ""
    return f"{elements[0].tag}{'s' * (len(elements) > 1)} {names}{more}"


def check_urdf(robot: Element) -> None:
    """Raise an error that names the first link or joint that cannot be right."""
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
    inertial = link.find("inertial")
    if inertial is None:
        return
    if numbers(inertial.find("mass"), "value")[0] < 0:
        raise InputError("its mass is negative")
    inertia_of(inertial)


def _check_joint(joint: Element) -> None:
    kind = joint.get("type")
    if kind not in _JOINT_TYPES:
        raise InputError(f"the type '{kind}' is not supported; use {', '.join(_JOINT_TYPES)}")
    if kind == "fixed":
        return
    if not numbers(joint.find("axis"), "xyz", 3, "1 0 0").any():
        raise InputError("its axis is zero")
    limit, dynamics = joint.find("limit"), joint.find("dynamics")
    if limit is None and kind != "continuous":
        raise InputError("it needs a <limit>")
    if kind != "continuous" and numbers(limit, "lower", default="0") > numbers(limit, "upper", default="0"):
        raise InputError("its lower limit is above its upper one")
    if min(numbers(dynamics, key, default="0")[0] for key in ("damping", "friction")) < 0:
        raise InputError("its damping and friction cannot be negative")


def _check_tree(robot: Element) -> None:
    links = [str(link.get("name")) for link in robot.findall("link")]
    children: dict[str, list[str]] = {name: [] for name in links}
    roots = set(links)
    for joint in robot.findall("joint"):
        parent, child = (next((e.get("link", "") for e in joint.findall(t)), "") for t in ("parent", "child"))
        for name in (parent, child):
            if name not in children:
                raise InputError(f"joint '{joint.get('name')}': no link '{name}'; {suggest(name, links)}")
        if child not in roots:
            raise InputError(
                f"link '{child}' has two parents, which makes a closed linkage; the links must form a tree"
            )
        roots.remove(child)
        children[parent].append(child)
    reached = sorted(roots)[:1]
    for name in reached:
        reached += children[name]
    if not links or len(reached) < len(links):
        apart = ", ".join(sorted(set(links) - set(reached))[:5]) or "there are none"
        raise InputError(f"the links must form one tree; not joined to the rest: {apart}")
