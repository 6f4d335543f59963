"""Puts a robot file's weighed masses, ballast, stops and friction into a copy of its URDF."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from bathypod.robot.names import find_joint, find_link
from bathypod.robot.skeleton import Skeleton
from bathypod.robot.urdf.elements import inertia_of, numbers, set_inertia
from bathypod.robot.urdf.mending import add_fixed_link
from bathypod.settings.model import Settings
from bathypod.settings.world import Ballast


def weighed_urdf(settings: Settings, skeleton: Skeleton) -> str:
    """The skeleton's own text, if the file changes none."""
    is_weighed = any(link.dry_mass or link.ballast for link in settings.links.values())
    if not (is_weighed or settings.stops) and settings.joint_friction is None:
        return skeleton.urdf
    robot = ElementTree.fromstring(skeleton.urdf)
    elements = {link.get("name"): link for link in robot.findall("link")}
    for name, link in settings.links.items():
        find_link(settings, skeleton, f"links.{name}", name)
        if link.dry_mass:
            _set_mass(settings, elements[name], link.dry_mass)
        if link.ballast and link.ballast.mass:
            _add_ballast(robot, name, link.ballast)
    for name, ends in settings.stops.items():
        limits = skeleton.joints[find_joint(settings, skeleton, f"stops.{name}", name)]
        if not limits["lower"] <= ends[0] <= ends[1] <= limits["upper"]:
            raise settings.error(
                f"stops.{name}",
                f"should rise within the joint's limits, {limits['lower']:g} to {limits['upper']:g}",
            )
        _set_stops(next(joint for joint in robot.findall("joint") if joint.get("name") == name), ends)
    for joint in robot.findall("joint") if settings.joint_friction is not None else ():
        dynamics = next(iter(joint.findall("dynamics")), None)
        (SubElement(joint, "dynamics") if dynamics is None else dynamics).set(
            "friction", str(settings.joint_friction)
        )
    return ElementTree.tostring(robot, "unicode")


def _set_stops(joint: Element, ends: tuple[float, float]) -> None:
    limit = next(iter(joint.findall("limit")), None)
    limit = SubElement(joint, "limit", effort="0", velocity="0") if limit is None else limit
    limit.attrib |= {"lower": str(ends[0]), "upper": str(ends[1])}
    joint.set("type", joint.attrib["type"].replace("continuous", "revolute"))


def _set_mass(settings: Settings, link: Element, dry_mass: float) -> None:
    """The mass stays spread as it was."""
    mass, inertial = link.find("inertial/mass"), link.find("inertial")
    if mass is None or inertial is None or not numbers(mass, "value")[0]:
        raise settings.error(
            f"links.{link.get('name')}.dry_mass", "the link has no mass in the URDF; give it an <inertial>"
        )
    set_inertia(inertial, inertia_of(inertial) * dry_mass / numbers(mass, "value")[0])
    mass.set("value", str(dry_mass))


def _add_ballast(robot: Element, parent: str, ballast: Ballast) -> None:
    """A ball on a link of its own. As any shape, it displaces water only where it lies outside the others."""
    link, joint = add_fixed_link(robot, f"{parent}_ballast", parent)
    radius = math.cbrt(3 * ballast.mass / (4 * math.pi * ballast.density))
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "mass", value=str(ballast.mass))
    SubElement(inertial, "inertia")
    set_inertia(inertial, 0.4 * ballast.mass * radius**2 * np.eye(3))
    for role in ("visual", "collision"):
        SubElement(SubElement(SubElement(link, role), "geometry"), "sphere", radius=str(radius))
    SubElement(joint, "origin", xyz=" ".join(map(str, ballast.at)))
