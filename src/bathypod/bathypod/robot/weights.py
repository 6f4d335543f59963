"""Puts a robot file's weighed masses and ballast into a copy of its URDF."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from bathypod.robot.names import find_link
from bathypod.robot.skeleton import Skeleton
from bathypod.robot.urdf_text import numbers
from bathypod.settings.model import Settings
from bathypod.settings.world import Ballast

_MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


def weighed_urdf(settings: Settings, skeleton: Skeleton) -> str:
    """The skeleton's own text, if the file changes no mass."""
    if not any(link.dry_mass or link.ballast for link in settings.links.values()):
        return skeleton.urdf
    robot = ElementTree.fromstring(skeleton.urdf)
    elements = {link.get("name"): link for link in robot.findall("link")}
    for name, link in settings.links.items():
        find_link(settings, skeleton, f"links.{name}", name)
        if link.dry_mass:
            _set_mass(settings, elements[name], link.dry_mass)
        if link.ballast:
            _add_ballast(robot, name, link.ballast)
    return ElementTree.tostring(robot, "unicode")


def _set_mass(settings: Settings, link: Element, dry_mass: float) -> None:
    """The mass stays spread as it was."""
    mass, inertia = link.find("inertial/mass"), link.find("inertial/inertia")
    if mass is None or inertia is None or not numbers(mass, "value")[0]:
        raise settings.error(
            f"links.{link.get('name')}.dry_mass", "the link has no mass in the URDF; give it an <inertial>"
        )
    factor = dry_mass / numbers(mass, "value")[0]
    mass.set("value", str(dry_mass))
    for key in _MOMENTS:
        inertia.set(key, str(factor * numbers(inertia, key)[0]))


def _add_ballast(robot: Element, parent: str, ballast: Ballast) -> None:
    """A ball on a link of its own. As any shape, it displaces water only where it lies outside the others."""
    name, taken = f"{parent}_ballast", {element.get("name") for element in robot}
    while name in taken:
        name += "_"
    radius = math.cbrt(3 * ballast.mass / (4 * math.pi * ballast.density))
    link = SubElement(robot, "link", name=name)
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "mass", value=str(ballast.mass))
    moments = [0.4 * ballast.mass * radius**2] * 3 + [0.0] * 3
    SubElement(inertial, "inertia", dict(zip(_MOMENTS, map(str, moments), strict=True)))
    for role in ("visual", "collision"):
        SubElement(SubElement(SubElement(link, role), "geometry"), "sphere", radius=str(radius))
    joint = SubElement(robot, "joint", name=name, type="fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=name)
    SubElement(joint, "origin", xyz=" ".join(map(str, ballast.at)))
