"""A URDF's tree of rigid bodies, as Pinocchio parses it, in arrays that kernels can read.

Links on fixed joints merge into one body. Body 0 is the root, and joint i moves body i + 1.
A parent comes before its children.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypedDict
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin

from bathypod.base.errors import InputError
from bathypod.base.records import Array, Records, zeros
from bathypod.base.vectors import AnyVector
from bathypod.robot.kinematics import Body, body_frames
from bathypod.robot.urdf.collisions import collision_shapes
from bathypod.robot.urdf.couplings import fix_couplings
from bathypod.robot.urdf.elements import LIMITS, axis_of, check_urdf, number
from bathypod.robot.urdf.mending import mend_dialect, mend_inertias, turn_upright
from bathypod.robot.urdf.tags import take_water_tags, unused_tags
from bathypod.settings.file_cache import cached_while_unchanged
from bathypod.settings.model import Axes
from bathypod.water.hull import Declared
from bathypod.water.shapes import Solid

ON_A_STOP = 0.03
"""A joint within this many radians of a limit rests on it. The gate and a walk's verdict must agree on that."""


class Joint(TypedDict):
    """A joint's limits, which are infinite where the URDF gives none, and its losses."""

    lower: float
    upper: float
    effort: float
    velocity: float
    damping: float
    friction: float


@dataclass(frozen=True)
class LinkFrame:
    """The pose of a link in the frame of its body."""

    body: int
    rotation: Array
    position: Array

    def in_body(self, point: AnyVector) -> Array:
        """Returns a point of the link in the body's frame."""
        return self.position + self.rotation @ point


@dataclass(frozen=True)
class Skeleton:
    """A robot's bodies, joints, links and collision shapes, with the mended URDF that gives them."""

    name: str
    urdf: str
    root_link: str
    joint_names: tuple[str, ...]
    bodies: Records[Body]
    joints: Records[Joint]
    links: Mapping[str, LinkFrame]
    shapes: tuple[Solid, ...]
    declared: Mapping[str, Declared] = field(default_factory=dict)
    """What Gazebo's tags say of the water, by link."""
    coupled: Mapping[str, str] = field(default_factory=dict)
    """For each link that a <mimic> joint or a closed linkage moves, why it cannot be driven."""
    notes: tuple[str, ...] = ()
    """What was mended in the URDF, or left out of it."""

    def in_body(self, shape: Solid) -> Solid:
        """Returns one of the shapes in the frame of its body."""
        link = self.links[shape.link]
        return shape.moved(link.rotation, link.position)

    def placed_shapes(self, angles: Array) -> list[Solid]:
        """Returns the shapes in the root's frame, at these joint angles."""
        frames = body_frames(self.bodies, angles)[[self.links[shape.link].body for shape in self.shapes]]
        return [
            self.in_body(shape).moved(frame["rotation"], frame["position"])
            for shape, frame in zip(self.shapes, frames, strict=True)
        ]

    @cached_property
    def model(self) -> pin.Model:
        """The same as Pinocchio's model, whose free root is left at the origin. Its joint k moves our body k - 1."""
        return _model(ElementTree.fromstring(self.urdf))

    def configuration(self, angles: Array) -> Array:
        """Returns these joint angles as Pinocchio takes them."""
        return pin.integrate(self.model, pin.neutral(self.model), np.concatenate([np.zeros(6), angles]))

    def joint_placements(self, angles: Array, moving: bool) -> Iterator[tuple[str, str, pin.SE3]]:
        """Yields the parent link, the child link and its pose in the parent, for each moving or each fixed joint."""
        frames, data = self.model.frames, self.model.createData()
        pin.framesForwardKinematics(self.model, data, self.configuration(angles))
        for child, frame in enumerate(frames):
            joint = frames[frame.parentFrame]
            is_child = frame.type == pin.FrameType.BODY and frame.name != self.root_link
            if is_child and (joint.type == pin.FrameType.JOINT) == moving:
                parent = joint.parentFrame
                yield frames[parent].name, frame.name, data.oMf[parent].actInv(data.oMf[child])

    def joints_to(self, body: int) -> list[int]:
        """Returns the joints between the root and a body, from the root outwards."""
        path = []
        while body > 0:
            path.append(body - 1)
            body = int(self.bodies["parent"][body])
        return path[::-1]


@cached_while_unchanged(16, lambda urdf, source, axes=None: (urdf, Path(source).absolute(), axes))
def parse_skeleton(urdf: str, source: str, axes: Axes | None = None) -> Skeleton:
    """Returns the skeleton in URDF text. Its `source` is its file, from which meshes are looked for."""
    try:
        robot = ElementTree.fromstring(urdf)
        notes = mend_dialect(robot)
        check_urdf(robot)
        coupled, fixed = fix_couplings(robot)
        if axes and axes != Axes():
            turn_upright(robot, *axes.vectors)
        shapes = collision_shapes(robot, Path(source).parent)
        notes += fixed + mend_inertias(robot, shapes, _size(_parse(robot, shapes)))
        skeleton = _parse(robot, shapes)
        mass, centre = skeleton.bodies["mass"], skeleton.bodies["centre"]
        masses = {
            name: (mass.item(link.body), (centre[link.body] - link.position) @ link.rotation)
            for name, link in skeleton.links.items()
        }
        declared = take_water_tags(robot, masses)
    except (ValueError, ElementTree.ParseError) as error:
        raise InputError(f"{source}: {error}") from None
    return replace(skeleton, declared=declared, coupled=coupled, notes=(*notes, *unused_tags(robot)))


def _size(skeleton: Skeleton) -> float:
    """Returns the diagonal of the box around a skeleton's shapes, joints and centres of mass."""
    frames = body_frames(skeleton.bodies, angles := np.zeros(len(skeleton.joints)))
    centres = frames["position"] + np.einsum("nij,nj->ni", frames["rotation"], skeleton.bodies["centre"])
    points = np.vstack([frames["position"][1:], centres, *(s.bounds for s in skeleton.placed_shapes(angles))])
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def _model(robot: ElementTree.Element) -> pin.Model:
    # Looks and plugins must not trouble the parser.
    plain = ElementTree.Element("robot", name=robot.attrib["name"])
    for tag, kept in (("link", ("inertial",)), ("joint", ("origin", "parent", "child", "axis", "limit"))):
        for element in robot.findall(tag):
            ElementTree.SubElement(plain, tag, element.attrib).extend(p for p in element if p.tag in kept)
    return pin.buildModelFromXML(ElementTree.tostring(plain, "unicode"), pin.JointModelFreeFlyer(), "<root>")


def _parse(robot: ElementTree.Element, shapes: tuple[Solid, ...]) -> Skeleton:
    model = _model(robot)
    names = tuple(model.names[2:])
    elements = {joint.get("name"): joint for joint in robot.findall("joint")}
    bodies, joints = zeros(Body, len(names) + 1), zeros(Joint, len(names))
    for index, body in enumerate(bodies, start=1):
        placement, inertia = model.jointPlacements[index], model.inertias[index]
        body["parent"] = model.parents[index] - 1
        body["rotation"], body["position"] = placement.rotation, placement.translation
        body["mass"], body["centre"], body["inertia"] = inertia.mass, inertia.lever, inertia.inertia
    for index, name in enumerate(names):
        joints[index] = _read_joint(elements[name], bodies[index + 1])
    bodies.flags.writeable = joints.flags.writeable = False
    links = {
        frame.name: LinkFrame(
            frame.parentJoint - 1, np.array(frame.placement.rotation), np.array(frame.placement.translation)
        )
        for frame in model.frames
        if frame.type == pin.FrameType.BODY
    }
    urdf = ElementTree.tostring(robot, "unicode")
    return Skeleton(model.name, urdf, next(iter(links)), names, bodies, joints, links, shapes)


def _read_joint(element: ElementTree.Element, body: Body) -> tuple[float, ...]:
    """Sets the body's axis, and returns the fields of its `Joint`."""
    axis, limit = axis_of(element), element.find("limit")
    body["axis"], body["prismatic"] = axis / np.linalg.norm(axis), element.get("type") == "prismatic"
    lower, upper, effort, velocity = (number(limit, key, "0") for key in LIMITS)
    losses = (number(element.find("dynamics"), key, "0") for key in ("damping", "friction"))
    travel = (-np.inf, np.inf) if element.get("type") == "continuous" else (lower, upper)
    return (*travel, effort or np.inf, velocity or np.inf, *losses)  # CAD exporters write 0 for no limit.
