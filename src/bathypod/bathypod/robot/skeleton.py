"""A URDF's tree of rigid bodies, as Pinocchio parses it, in arrays that kernels can read.

Links on fixed joints merge into one body. Body 0 is the root, and joint i moves body i + 1.
A parent comes before its children.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin

from bathypod.errors import InputError
from bathypod.robot.collisions import collision_shapes
from bathypod.robot.urdf_text import check_urdf, fix_world_joint, numbers
from bathypod.vectors import AnyVector, Array, Record, Records
from bathypod.water.shapes import Shape

BODY = np.dtype(
    [
        ("parent", np.int64),
        ("prismatic", np.bool_),
        ("axis", float, 3),  # Of the joint that moves it, in its own frame.
        ("rotation", float, (3, 3)),  # With position: its frame in its parent's, with the joint at zero.
        ("position", float, 3),
        ("mass", float),
        ("centre", float, 3),
        ("inertia", float, (3, 3)),  # About the centre of mass.
    ],
    align=True,
)
JOINT = np.dtype([(key, float) for key in ("lower", "upper", "effort", "velocity", "damping", "friction")])


@dataclass(frozen=True)
class LinkFrame:
    """Where a link sits on its body."""

    body: int
    rotation: Array
    position: Array

    def in_body(self, point: AnyVector) -> Array:
        """A point of the link, in the body's frame."""
        return self.position + self.rotation @ point


@dataclass(frozen=True)
class Skeleton:
    name: str
    urdf: str
    root_link: str
    joint_names: tuple[str, ...]
    bodies: Records
    joints: Records
    """Limits, which are infinite where the URDF gives none, and losses."""
    links: Mapping[str, LinkFrame]
    shapes: tuple[Shape, ...]

    def in_body(self, shape: Shape) -> Shape:
        """One of the shapes, placed in the frame of its body."""
        link = self.links[shape.link]
        return shape.moved(link.rotation, link.position)

    def joints_to(self, body: int) -> list[int]:
        """The joints between the root and a body, from the root outwards."""
        path = []
        while body > 0:
            path.append(body - 1)
            body = int(self.bodies["parent"][body])
        return path[::-1]


def parse_skeleton(urdf: str, source: str) -> Skeleton:
    """The skeleton in URDF text; `source` is its file, from which meshes are looked for."""
    try:
        robot = ElementTree.fromstring(urdf)
        if fix_world_joint(robot):  # robot_state_publisher would leave a gap in TF there.
            urdf = ElementTree.tostring(robot, "unicode")
        check_urdf(robot)
        shapes = collision_shapes(robot, Path(source).parent)
        # Looks and plugins are RViz's business, and must not trouble the parser.
        for link in robot.findall("link"):
            link[:] = link.findall("inertial")
        robot[:] = robot.findall("link") + robot.findall("joint")
        # With a free root, Pinocchio's joint k is our body k - 1.
        model = pin.buildModelFromXML(
            ElementTree.tostring(robot, "unicode"), pin.JointModelFreeFlyer(), "<root>"
        )
    except (ValueError, ElementTree.ParseError) as error:
        raise InputError(f"{source}: {error}") from None

    names = tuple(model.names[2:])
    elements = {joint.get("name"): joint for joint in robot.findall("joint")}
    bodies, joints = np.zeros(len(names) + 1, BODY), np.zeros(len(names), JOINT)
    for index, body in enumerate(bodies, start=1):
        placement, inertia = model.jointPlacements[index], model.inertias[index]
        body["parent"] = model.parents[index] - 1
        body["rotation"], body["position"] = placement.rotation, placement.translation
        body["mass"], body["centre"], body["inertia"] = inertia.mass, inertia.lever, inertia.inertia
    for name, body, joint in zip(names, bodies[1:], joints, strict=True):
        _read_joint(elements[name], body, joint)
    bodies.flags.writeable = joints.flags.writeable = False
    links = {
        frame.name: LinkFrame(
            frame.parentJoint - 1, np.array(frame.placement.rotation), np.array(frame.placement.translation)
        )
        for frame in model.frames
        if frame.type == pin.FrameType.BODY
    }
    return Skeleton(model.name, urdf, next(iter(links)), names, bodies, joints, links, shapes)


def _read_joint(element: ElementTree.Element, body: Record, joint: Record) -> None:
    axis = numbers(element.find("axis"), "xyz", 3, "1 0 0")
    body["axis"], body["prismatic"] = axis / np.linalg.norm(axis), element.get("type") == "prismatic"
    limit = element.find("limit")
    for key, unbounded in (("lower", -np.inf), ("upper", np.inf)):
        joint[key] = unbounded if element.get("type") == "continuous" else numbers(limit, key, default="0")[0]
    for key in ("effort", "velocity"):  # CAD exporters write 0 for a limit that nobody entered.
        joint[key] = numbers(limit, key, default="0")[0] or np.inf
    for key in ("damping", "friction"):
        joint[key] = numbers(element.find("dynamics"), key, default="0")[0]
