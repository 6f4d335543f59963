"""Puts a robot file's weighed masses, ballast, stops and friction into a copy of its URDF."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from bathypod.robot.names import find_joint, find_link
from bathypod.robot.skeleton import Skeleton
from bathypod.robot.urdf.elements import add_fixed_link, inertia_of, mass_of, put, set_inertial
from bathypod.settings.model import Settings
from bathypod.settings.world import Ballast


def weighed_urdf(settings: Settings, skeleton: Skeleton) -> str:
    """Returns the skeleton's URDF with the file's changes, or that very text if there are none."""
    is_weighed = any(link.dry_mass or link.ballast for link in settings.links.values())
    if not (is_weighed or settings.stops) and settings.joint_friction is None:
        return skeleton.urdf
    robot = ElementTree.fromstring(skeleton.urdf)
    links, joints = ({each.get("name"): each for each in robot.findall(tag)} for tag in ("link", "joint"))
    for name, link in settings.links.items():
        find_link(settings, skeleton, f"links.{name}", name)
        if link.dry_mass and not mass_of([links[name]]):
            raise settings.error(
                f"links.{name}.dry_mass", "the link has no mass in the URDF; give it an <inertial>"
            )
        if link.dry_mass:  # The mass stays spread as it was.
            inertia = inertia_of(put(links[name], "inertial"))
            set_inertial(links[name], link.dry_mass, inertia * link.dry_mass / mass_of([links[name]]))
        if link.ballast and link.ballast.mass:
            _add_ballast(robot, name, link.ballast)
    for name, (lower, upper) in settings.stops.items():
        limits = skeleton.joints[find_joint(settings, skeleton, f"stops.{name}", name)]
        if not limits["lower"] <= lower <= upper <= limits["upper"]:
            problem = f"should rise within the joint's limits, {limits['lower']:g} to {limits['upper']:g}"
            raise settings.error(f"stops.{name}", problem)
        limit = put(joints[name], "limit", lower=lower, upper=upper)
        limit.attrib = {"effort": "0", "velocity": "0"} | limit.attrib
        joints[name].set("type", joints[name].attrib["type"].replace("continuous", "revolute"))
    for joint in joints.values() if settings.joint_friction is not None else ():
        put(joint, "dynamics", friction=settings.joint_friction)
    return ElementTree.tostring(robot, "unicode")


def _add_ballast(robot: Element, parent: str, ballast: Ballast) -> None:
    """Adds a ball on a link of its own. As any shape, it displaces water only where it lies outside the others."""
    link, joint = add_fixed_link(robot, f"{parent}_ballast", parent)
    radius = math.cbrt(3 * ballast.mass / (4 * math.pi * ballast.density))
    set_inertial(link, ballast.mass, 0.4 * ballast.mass * radius**2 * np.eye(3))
    put(link, "visual/geometry/sphere", radius=radius)
    put(link, "collision/geometry/sphere", radius=radius)
    put(joint, "origin", xyz=ballast.at)
