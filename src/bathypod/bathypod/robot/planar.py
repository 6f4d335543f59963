"""A chain file's shorthand, spelt out as a URDF, routed muscles, springs and a load.

The links lie along x, and the left muscles at +y. The joints turn about -z, so that a positive angle
stretches the left muscles, as in Ishikawa et al.'s eq. 10.
"""

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from bathypod.base.records import Array
from bathypod.robot.urdf.elements import add_joint, put, set_inertial
from bathypod.settings.chain import LoadSettings, PairSettings, PlanarChain
from bathypod.settings.model import Settings
from bathypod.settings.muscles import Mounting, MuscleSettings, PathPoint

_QUARTER = math.pi / 2
_MOUNT_RPY = {
    "flat": (0, 0, 0),
    "upright": (0, -_QUARTER, 0),
    "hanging": (0, _QUARTER, 0),
    "cantilever": (_QUARTER, 0, 0),
}


def planar_urdf(settings: Settings, chain: PlanarChain) -> str:
    """Returns a chain's URDF. `link0` is fixed to `base_link`, and each link's frame is at the joint that moves it."""
    if settings.urdf is not None:
        raise settings.error("urdf", "a file gives either this or 'chain'; a URDF's chains go under 'chains'")
    if settings.gravity and chain.mount != "flat" and "link_mass" not in chain.model_fields_set:
        raise settings.error("chain.link_mass", "is missing; under gravity the links' weight counts")
    robot = Element("robot", name="chain")
    SubElement(robot, "link", name="base_link")
    mount = add_joint(robot, "base_link_to_link0", "fixed", "base_link", "link0")
    put(mount, "origin", rpy=_MOUNT_RPY[chain.mount])
    for number, length in enumerate(chain.links):
        _fill_rod(SubElement(robot, "link", name=f"link{number}"), length, chain)
    for number, name in enumerate(chain.joints):
        joint = add_joint(robot, name, "revolute", f"link{number}", f"link{number + 1}")
        put(joint, "origin", xyz=(chain.links[number], 0, 0))
        put(joint, "axis", xyz=(0, 0, -1))
        put(joint, "limit", lower=-chain.joint_limit, upper=chain.joint_limit, effort=0, velocity=0)
        put(joint, "dynamics", damping=chain.joint_damping, friction=chain.joint_friction)
    indent(robot)
    return tostring(robot, "unicode")


def pair_muscles(settings: Settings, key: str, pair: PairSettings) -> list[MuscleSettings]:
    """Returns the left and the right muscle of the pair at `key`."""
    if settings.chain is None:
        raise settings.error("pairs", "pairs need a 'chain' section; on a URDF, route 'muscles' instead")
    links, (first, last) = settings.chain.links, pair.joints
    if not 1 <= first <= last < len(links):
        problem = f"give the first and the last joint that it spans, from 1 to {len(links) - 1}"
        raise settings.error(f"{key}.joints", f"[{first}, {last}] is out of range; {problem}")
    for name, distance, link in (("e0", pair.e0, links[first - 1]), ("e1", pair.e1, links[last])):
        if distance > link * (1 + 1e-12):
            problem = f"{distance * 1e3:g} mm is longer than its link, which has {link * 1e3:g} mm"
            raise settings.error(f"{key}.{name}", problem)

    def side(name: str, y: float, pressure: float | None) -> MuscleSettings:
        start = PathPoint(link=f"link{first - 1}", at=(links[first - 1] - pair.e0, y, -pair.height_gap / 2))
        end = PathPoint(link=f"link{last}", at=(pair.e1, y, pair.height_gap / 2))
        fields = {field: getattr(pair, field) for field in Mounting.model_fields}
        fields |= {"name": f"{pair.name}_{name}", "group": (pair.name, *pair.group), "path": (start, end)}
        fields["pressure"] = pair.pressure if pressure is None else pressure
        return MuscleSettings.model_construct(**fields)

    return [side("left", pair.offset, pair.left_pressure), side("right", -pair.offset, pair.right_pressure)]


def tip_load(chain: PlanarChain, mount_rotation: Array) -> LoadSettings:
    """Returns a chain's `tip_force` as a load in the root's frame."""
    force = tuple(mount_rotation @ (*chain.tip_force, 0.0))
    return LoadSettings(link=f"link{len(chain.joints)}", at=(chain.links[-1], 0.0, 0.0), force=force)


def _fill_rod(link: Element, length: float, chain: PlanarChain) -> None:
    radius, middle = chain.link_diameter / 2, (length / 2, 0, 0)
    across = chain.link_mass * length**2 / 12
    along = min(chain.link_mass * radius**2 / 2, across)
    put(link, "inertial/origin", xyz=middle)
    set_inertial(link, chain.link_mass, np.diag([along, across, across]))
    for role in ("visual", "collision"):
        put(link, f"{role}/origin", xyz=middle, rpy=(0, _QUARTER, 0))
        put(link, f"{role}/geometry/cylinder", radius=radius, length=length)
    put(put(link, "visual/material", name="rod"), "color", rgba=(0.75, 0.78, 0.82, 1))
