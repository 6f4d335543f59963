"""Finds the closed linkages in a URDF. Its links form a tree, so each simulator has its own tag to close a loop."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from bathypod.robot.urdf.elements import joint_end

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


def closed_linkages(robot: Element) -> dict[str, str]:
    """Returns, for each link that a joint of a closed linkage moves, why it cannot be driven."""
    above = {joint_end(joint, "child"): joint for joint in robot.findall("joint")}

    def moved_by(link: str) -> set[Element]:
        joints = set()
        while link in above:
            joints.add(above[link])
            link = joint_end(above[link], "parent")
        return {joint for joint in joints if joint.get("type") != "fixed"}

    links, found = [link.attrib["name"] for link in robot.findall("link")], dict[str, str]()
    for closure in (each for path in _CLOSURES for each in robot.findall(path)):
        if len(ends := [name for name in _ends(closure) if name in links]) == 2:
            loop = moved_by(ends[0]) ^ moved_by(ends[1])
            reason = (
                f"'{closure.get('name', closure.tag)}' joins '{ends[0]}' to '{ends[1]}' in a closed linkage, which is "
                "not supported in a leg, or with muscles; take out its rods, and drive the leg's own joints"
            )
            found = {link: reason for link in links if loop & moved_by(link)} | found
    return found


def _ends(closure: Element) -> Iterator[str]:
    yield from (closure.get(key, "") for key in ("body1", "body2"))  # MuJoCo.
    for end in closure:
        if end.tag.rpartition("}")[2] in _ENDS:
            yield (end.get("link") or end.get("name") or end.text or "").strip().rpartition("::")[2]
