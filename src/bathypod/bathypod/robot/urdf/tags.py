"""Reads what a URDF tells Gazebo of the water, and names the tags that may bear on the physics but are left out.

The water's tags are gz-sim's, UUV Simulator's or classic ones. Each that is used is taken out of the tree. Of the rest,
only what is known to be read or harmless goes unsaid, so a misspelt tag is named too.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.records import Array
from bathypod.robot.urdf.elements import joint_end, link_tree, listed, mass_of, numbers_in
from bathypod.water.hull import Declared

_WATER_PLUGIN = re.compile("buoyan|hydrodyn|underwater_?object", re.IGNORECASE)

_AXES = list(zip("xyzkmn", "UVWPQR", strict=True))
"""SNAME's letters for each force and its velocity."""

_CHILDREN = {
    "robot": "link joint material gazebo mujoco transmission ros2_control sensor",
    "link": "inertial collision visual material self_filter collision_checking",
    "inertial": "origin mass inertia",
    "collision": "origin geometry material verbose",
    "joint": "origin parent child axis limit dynamics calibration mimic",
    "mujoco": "compiler visual asset",
    "gazebo": "plugin material visual sensor light projector laserRetro provideFeedback "
    "preserveFixedJoint disableFixedJointLumping implicitSpringDamper",
}
"""The tags that are read or harmless, by the tag that holds them."""
_ATTRIBUTES = {
    "origin": "xyz rpy",
    "axis": "xyz",
    "limit": "lower upper effort velocity",
    "dynamics": "damping friction",
}
_GROUND = re.compile(r"<(mu[12]?|k[pd]|maxVel|minDepth|maxContacts|fdir1|contact(_coefficients)?|surface)>")
_HARMLESS_PLUGIN = re.compile(
    "control|publish|joint_?state|plot|p3d|odometry|pose_gt"
    "|sensor|(?<!s)imu|camera|realsense|laser|gps|sonar|dvl|magnetometer|subsea_pressure",
    re.IGNORECASE,
)
_NOTHING = re.compile(r"false|[-+0.\s]*", re.IGNORECASE)
_SINGLE = ("inertial", "mass", "inertia", "origin", "geometry", "axis", "limit", "dynamics")
_UNSHAPED = 0.05
"""The share of the mass that may be seen, and have no collision shape, without a note."""


def take_water_tags(robot: Element, masses: Mapping[str, tuple[float, Array]]) -> dict[str, Declared]:
    """Returns what is declared for each link.

    `masses` holds the mass of each link with all that is fixed to it, and its centre in that link's frame.
    """
    found: dict[str, Declared] = defaultdict(Declared)
    for plugin in robot.findall("gazebo/plugin"):
        if _WATER_PLUGIN.search(_plugin_name(plugin)):
            for link in plugin.findall("link"):
                if (name := link.get("name", "").rpartition("::")[2]) in masses:
                    _take_link(link, found[name], *masses[name])
            if (name := plugin.findtext("link_name", "").strip().rpartition("::")[2]) in masses:
                _take_derivatives(plugin, found[name])
    for holder in robot.findall("gazebo") + robot.findall("link"):
        name = holder.get("reference") or holder.get("name", "")
        for tag in holder.findall(".//fluid_added_mass") if name in masses else ():
            found[name].added_mass = np.abs([_take(tag, 2 * axis)[0] for axis in "xyzpqr"])
    found = {name: each for name, each in found.items() if not each.is_empty}
    preserved = {
        tag.get("reference")
        for tag in robot.findall("gazebo")
        if _is_true(tag.findtext("preserveFixedJoint") or tag.findtext("disableFixedJointLumping"))
    }
    # Gazebo merges a link into its parent across a fixed joint, unless a tag preserves that joint.
    merged_into = {name: name for name in found}
    for child, joint in link_tree(robot)[1].items():
        is_merged = joint.get("type") == "fixed" and joint.get("name") not in preserved and child not in found
        if is_merged and (parent := joint_end(joint, "parent")) in merged_into:
            merged_into[child] = merged_into[parent]
            found[merged_into[child]].fixed_links += (child,)
    return found


def _is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in ("1", "true")


def _plugin_name(plugin: Element) -> str:
    return plugin.get("filename") or plugin.get("name", "")


def _take_link(link: Element, declared: Declared, mass: float, centre_of_mass: Array) -> None:
    """Reads a link of Gazebo Classic's buoyancy, or else of UUV Simulator's underwater object.

    The first counts its centre from the link's origin. The second applies all its forces relative to the centre of
    mass, which is also its centre of buoyancy unless it gives another.
    """
    if link.find("volume") is not None:
        declared.volume = float(_take(link, "volume")[0])
        if declared.volume < 0:
            raise InputError(f"link '{link.get('name')}': its <volume> is negative")
    for neutral in link.findall("neutrally_buoyant"):
        link.remove(neutral)
        if _is_true(neutral.text):
            declared.neutral_mass = mass
    if link.find("center_of_volume") is not None:
        declared.centre = _take(link, "center_of_volume", 3)
    elif not declared.is_empty or link.find("center_of_buoyancy") is not None:
        declared.centre = centre_of_mass + _take(link, "center_of_buoyancy", 3)
    for model in link.findall("hydrodynamic_model"):
        if model.findtext("type", "").strip() == "fossen":
            model.remove(model.findall("type")[0])
            declared.origin = centre_of_mass
            matrices = ("added_mass", "linear_damping", "quadratic_damping")
            _declare(declared, np.array([_take_diagonal(model, tag) for tag in matrices]))


def _take_derivatives(plugin: Element, declared: Declared) -> None:
    """Reads the derivatives of gz-sim's hydrodynamics, whose older releases write xUU for xUabsU."""
    plugin.remove(plugin.findall("link_name")[0])
    columns = [
        [
            _take(plugin, f"{force}Dot{speed}")[0],
            _take(plugin, f"{force}{speed}")[0],
            _take(plugin, f"{force}{speed}abs{speed}")[0] or _take(plugin, f"{force}{speed}{speed}")[0],
        ]
        for force, speed in _AXES
    ]
    _declare(declared, np.transpose(columns))


def _declare(declared: Declared, rows: Array) -> None:
    """Keeps rows of added mass, linear and quadratic damping. Authors differ on signs, but water only resists."""
    if rows[0].any():
        declared.added_mass = np.abs(rows[0])
    if rows[1:].any():
        declared.damping = np.abs(rows[1:])


def _take_diagonal(model: Element, tag: str) -> Array:
    values = _take(model, tag, 36 if len(model.findtext(tag, "").split()) > 6 else 6)
    if len(values) == 6:
        return values
    if np.delete(values, np.s_[::7]).any():
        model.append(Element(tag, part="off its diagonal"))
    return values[::7]


def _take(parent: Element, tag: str, count: int = 1) -> Array:
    """Takes a tag out and returns its numbers, or zeros if it is not there."""
    element = parent.find(tag)
    if element is None:
        return np.zeros(count)
    parent.remove(element)
    text = " ".join((element.text or "").split())
    return numbers_in(text, count, f"<{tag}>{text}</{tag}>")


def unused_tags(robot: Element) -> list[str]:
    """Returns notes on what is left out, once the water's tags that are used have been taken."""
    unread = dict.fromkeys(_unread(robot))
    ground = [tag for tag in unread if _GROUND.fullmatch(tag)]
    others, notes = [tag for tag in unread if tag not in ground], []
    for plugin in robot.findall("gazebo/plugin"):
        name = _plugin_name(plugin)
        if not _WATER_PLUGIN.search(name):
            others += [] if _HARMLESS_PLUGIN.search(name) else [f"the plugin {name}"]
        elif left := ", ".join(dict.fromkeys(_settings(plugin))):
            notes.append(f"not used from the plugin {name}: {left}")
    if ground:
        notes.append(f"not used, since the robot file's `seabed` gives the ground: {', '.join(ground)}")
    if others:
        notes.append(f"not used: {', '.join(dict.fromkeys(others))}")
    unshaped = [link for link in robot.findall("link[visual][inertial]") if link.find("collision") is None]
    if mass_of(unshaped) > _UNSHAPED * mass_of(robot.findall("link")):
        notes.append(f"{listed(unshaped)}: there is a <visual> but no <collision>, so no water is displaced")
    return notes


def _unread(element: Element) -> Iterator[str]:
    for key in element.attrib if element.tag in _ATTRIBUTES else ():
        if key not in _ATTRIBUTES[element.tag].split():
            yield f"<{element.tag} {key}>"
    for child in element if element.tag in _CHILDREN else ():
        if child.tag not in _CHILDREN[element.tag].split():
            if any(_settings(child)) or any(part.attrib for part in child.iter()) or child.tag == "gravity":
                yield f"<{child.tag.rpartition('}')[2]}>"
        elif child.tag in _SINGLE and child is not element.find(child.tag):
            yield f"a second <{child.tag}>"
        else:
            yield from _unread(child)


def _settings(element: Element) -> Iterator[str]:
    """Yields the innermost tags that say something."""
    for tag in element.iter():
        if part := tag.get("part"):
            yield f"<{tag.tag}> {part}"
        elif not (
            _NOTHING.fullmatch((tag.text or "").strip()) or tag.tag.endswith(("topic", "debug", "namespace"))
        ):
            yield f"<{tag.tag}>"
