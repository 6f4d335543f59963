"""The holes in a robot's links, and the studs and axles that would hold its anchors, eyelets and pulleys."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from bathypod.base.records import Array, Mask
from bathypod.design.brackets import EDGE, THREADS, Bracket, bracket_size
from bathypod.design.parts import Anchor, MusclePart
from bathypod.design.plates import Fold
from bathypod.design.surfaces import added_links
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.robot.skeleton import Skeleton
from bathypod.views.cad.step import ring_about
from bathypod.water.shapes import Solid

_SAME = 5e-5
"""Places that are nearer than this are one, since a drawing gives tenths of a millimetre."""
_SCREWS = [1e-3 * length for length in (5, 6, 8, 10, 12, 14, 16, 20, 25, 30, 35, 40)]


class Seat(NamedTuple):
    """A point of a muscle's path, in the frame of the link that is drilled for it."""

    muscle: str
    number: int
    """Its place in that path."""
    anchor: Anchor
    kind: str
    """It is an anchor, an eyelet or a pulley."""
    at: Array
    pull: Array
    """The direction of its limit load."""
    axis: Array
    """That of a pulley, or the way that the path runs through an eyelet while the robot stands."""
    is_keyed: bool
    """Whether it is a pulley that must turn with the link, since the tendon is tied to its rim."""

    @property
    def offset(self) -> float:
        """How far its centre is from the face of a plate: half of a pulley, and a washer."""
        return self.anchor.pulley_width / 2 + 5e-4 if self.anchor.pulley_width else 0.0


@dataclass(frozen=True, eq=False)
class Hole:
    """A hole for a stud, for an axle or for a plate's screw, in its link's frame and in SI units.

    Seats that lie on one line from one place share a stud. A plate has two holes, and the first has its seats.
    """

    link: str
    mouth: Array
    outward: Array
    seats: tuple[Seat, ...]
    tag: str = ""
    through: float | None = None
    """The link's thickness here, if the thread goes right through it."""
    far_seats: int = 0
    """How many of the seats, which are the last, are on the stud's other end, beyond the link."""
    remarks: tuple[str, ...] = ()
    """What stands in the way of making it as it is drawn."""
    axle: str = ""
    """The joint whose bore it is, if its seats are on that joint's axle."""
    is_welded: bool = False
    """Whether it is no hole, but the place of a post that is welded on."""
    plate: Fold | None = None
    """The plate that it holds, in the link's frame."""
    pattern: str = ""
    """The tag of that plate's blank, which its like and its mirror image share."""

    @property
    def heights(self) -> list[float]:
        """How far each seat is from the mouth. That is negative for one inside the link, or beyond it."""
        return [float((seat.at - self.mouth) @ self.outward) for seat in self.seats]

    @property
    def load(self) -> float:
        """Its seats' loads are added by their sizes, which bounds any mix of pressures."""
        return sum(seat.anchor.load for seat in self.seats)

    @property
    def direction(self) -> Array:
        """The way that the greatest of those loads acts."""
        return max(self.seats, key=lambda seat: seat.anchor.load).pull

    @cached_property
    def stud(self) -> Bracket:
        """The plate's screw, or else the stud or the axle that bears the loads on each of its ends."""
        if self.plate is not None:
            screw = next(each for each in THREADS if each.diameter == self.plate["screw"])
            return screw._replace(length=self.plate["thickness"])
        near, studs = len(self.seats) - self.far_seats, []
        for end in filter(None, (self.seats[:near], self.seats[near:])):
            torque = max(s.is_keyed * s.anchor.load * (s.anchor.pulley_diameter or 0.0) / 2 for s in end)
            studs.append(
                bracket_size(sum(s.anchor.load for s in end), max(s.anchor.bracket for s in end), torque)
            )
        return max(studs, key=lambda stud: (stud.diameter, not stud.is_strong))

    @property
    def pin(self) -> Bracket:
        """The thread that its seats sit on: a stud's own, or else that of the screw in the tip of the mount."""
        is_stud = self.plate is None and not (self.is_welded or self.axle)
        return self.stud if is_stud else self.tip_screw

    @property
    def tip_screw(self) -> Bracket:
        """The screw that bears its seats' loads at the tip of a plate or of a post. A shackle's has two ends."""
        offset = self.seats[0].offset
        return bracket_size(self.load if offset else self.load / 2, offset)

    @property
    def depth(self) -> float:
        if self.is_welded:
            return 0.0
        return self.through or self.stud.depth - min([0.0, *(self.heights if self.plate is None else ())])

    @property
    def kind(self) -> str:
        """What goes in it, with its size."""
        if self.axle or self.is_welded:
            return f"{'axle' if self.axle else 'post'} Ø{1e3 * self.stud.diameter:g}"
        return f"{'stud' if self.plate is None else 'screw'} {self.stud.thread}"

    @property
    def rod_length(self) -> float:
        """The length to which a stud, an axle or a post is cut in whole mm, with room for a nut beyond its seats."""
        ends = 2 * self.pin.diameter * (2 if self.far_seats else 1)
        return 1e-3 * math.ceil(1e3 * (max(*self.heights, 0.0) + max(self.depth, -min(self.heights)) + ends))

    @property
    def screw_length(self) -> float:
        """The standard length of a plate's screw: the longest that the thread takes, or the shortest for a nut."""
        screw = self.stud
        if self.has_nut:
            return next(each for each in _SCREWS if each >= screw.length + self.depth + screw.depth)
        return max(each for each in _SCREWS if each <= screw.length + min(self.depth, screw.depth) + _SAME)

    @property
    def has_nut(self) -> bool:
        """Whether the link is too thin to tap, so that it takes a clearance hole and a nut behind it."""
        return 0 < self.depth < self.stud.diameter and not self.axle

    @property
    def reach(self) -> float:
        """A drill goes about a diameter deeper than the thread."""
        return self.depth + self.stud.diameter

    def along(self, depths: Array) -> Array:
        """Return the points of its axis at these depths."""
        return self.mouth - np.outer(depths, self.outward)


def patterns(holes: Sequence[Hole]) -> dict[str, list[Hole]]:
    """Return the first hole of each plate, by the tag of its blank."""
    tags = sorted({hole.pattern for hole in holes if hole.pattern}, key=lambda tag: int(tag[1:]))
    return {tag: [hole for hole in holes if hole.pattern == tag and hole.seats] for tag in tags}


class JointAxis(NamedTuple):
    """A joint's axis, in the frame of a link that it passes through."""

    tag: str
    name: str
    point: Array
    way: Array


def joint_axes(skeleton: Skeleton, link: str) -> Iterator[JointAxis]:
    """Yield the axis of the joint that moves a link, and of those that it carries."""
    frame = skeleton.links[link]
    for index, body in enumerate(skeleton.bodies[1:], start=1):
        if frame.body in (index, body["parent"]):
            turn, at = (np.eye(3), 0) if index == frame.body else (body["rotation"], body["position"])
            placed = np.array([at - frame.position, turn @ body["axis"]]) @ frame.rotation
            yield JointAxis(f"J{index}", skeleton.joint_names[index - 1], *placed)


def link_poses(robot: Robot) -> dict[str, tuple[Array, Array]]:
    """Return each link's rotation and position in the root's frame, as the robot stands."""
    frames = body_frames(robot.skeleton.bodies, robot.stand)
    return {
        name: (frame["rotation"] @ link.rotation, frame["position"] + frame["rotation"] @ link.position)
        for name, link in robot.skeleton.links.items()
        for frame in [frames[link.body]]
    }


def link_shapes(skeleton: Skeleton, link: str) -> list[Solid]:
    return [shape for shape in skeleton.shapes if shape.link == link]


def stud_holes(robot: Robot, muscles: Sequence[MusclePart]) -> list[Hole]:
    """Return the holes that would be needed if each seat that is on no axle had a stud, each with its own faults."""
    by_link: dict[str, list[Hole]] = {link: [] for link in robot.skeleton.links}
    for hole in _hole_for_each_seat(robot, muscles):
        by_link[hole.link].append(hole)
    found: list[Hole] = []
    for link, own in by_link.items():
        for joint in joint_axes(robot.skeleton, link):
            if on_axle := [hole for hole in own if _is_on(joint, hole.seats[0])]:
                found.append(_axle(joint, on_axle))
                own = [hole for hole in own if hole not in on_axle]
        shapes = link_shapes(robot.skeleton, link)
        studs = [drilled(shapes, hole) for hole in _merged(own, _from_one_mouth)]
        found += [replace(h, remarks=tuple(_faults(shapes, h))) for h in _merged(studs, _from_both_sides)]
    return found


def _is_on(joint: JointAxis, seat: Seat) -> bool:
    """Say whether a seat is on a joint's axis, and if it is a pulley, turns about that."""
    is_in_line = np.linalg.norm(np.cross(seat.at - joint.point, joint.way)) < 4 * _SAME
    return bool(is_in_line and (seat.kind != "pulley" or abs(seat.axis @ joint.way) > 0.999))


def _axle(joint: JointAxis, holes: list[Hole]) -> Hole:
    """Return a joint's bore, for an axle that is long enough to carry the seats of these holes."""
    heights = [float((hole.seats[0].at - joint.point) @ joint.way) for hole in holes]
    way = joint.way * math.copysign(1.0, max(heights, key=lambda height: round(abs(height) / _SAME)))
    seats = sorted((hole.seats[0] for hole in holes), key=lambda seat: -seat.at @ way)
    feet = [float((hole.mouth - joint.point) @ way) for hole in holes]
    far = sum((seat.at - joint.point) @ way < -_SAME for seat in seats)
    through = max(max(feet) - min(feet) if far else 2 * abs(max(feet)), _SAME)
    mouth = joint.point + max(feet) * way
    return Hole(holes[0].link, mouth, way, tuple(seats), through=through, far_seats=int(far), axle=joint.name)


def _merged(holes: list[Hole], merge: Callable[[Hole, Hole], Hole | None]) -> list[Hole]:
    kept: list[Hole] = []
    for new in holes:
        for index, old in enumerate(kept):
            if both := merge(old, new):
                kept[index] = both
                break
        else:
            kept.append(new)
    return kept


def _from_one_mouth(old: Hole, new: Hole) -> Hole | None:
    is_same = math.dist(old.mouth, new.mouth) < _SAME and math.dist(old.outward, new.outward) < 1e-3
    return replace(old, seats=old.seats + new.seats) if is_same else None


def _from_both_sides(old: Hole, new: Hole) -> Hole | None:
    """Two holes that are in line, and whose drills would meet, are one. A stud goes through it."""
    apart = math.dist(old.mouth, new.mouth)
    is_opposite = (
        math.dist(old.mouth - apart * old.outward, new.mouth) < _SAME and old.outward @ new.outward < -0.9999
    )
    if not is_opposite or apart > old.reach + new.reach:
        return None
    return replace(old, seats=old.seats + new.seats, far_seats=len(new.seats), through=max(apart, _SAME))


def _hole_for_each_seat(robot: Robot, muscles: Sequence[MusclePart]) -> Iterator[Hole]:
    skeleton, poses = robot.skeleton, link_poses(robot)
    for part in muscles:
        places = np.array([anchor.standing[1] for anchor in part.anchors])
        for number, anchor in enumerate(each for each in part.anchors if not each.is_tied):
            (foot, place), named = anchor.standing, poses[anchor.link][0]
            if is_keyed := part.anchors[-1].is_tied and number == len(places) - 2:
                # The tendon ends on this pulley, so only the strand that arrives pulls on it.
                strand = _unit(places[number - 1] - place) @ named
                anchor = replace(anchor, load=part.anchors[-1].load, direction=tuple(strand))
            link = link_at(robot, poses, anchor.link, foot)
            rotation, position = poses[link]
            mouth, at = (anchor.standing - position) @ rotation
            outward, pull = np.array([anchor.normal, anchor.direction]) @ named.T @ rotation
            if anchor.pulley_axis:
                kind, axis = "pulley", named @ anchor.pulley_axis @ rotation
            elif 0 < number < len(places) - 1:
                bend = _unit(place - places[number - 1]) + _unit(places[number + 1] - place)
                kind, axis = "eyelet", _unit(bend) @ rotation if np.linalg.norm(bend) > 1e-6 else outward
            else:
                kind, axis = "anchor", outward
            shapes = link_shapes(skeleton, link)
            if anchor.pulley_axis and not anchor.bracket:
                mouth, outward = _way_out(shapes, at - 1e-6 * outward, [axis])
            elif not anchor.bracket and _is_inside(shapes, np.array([at + _SAME * outward]))[0]:
                mouth, outward = _way_out(shapes, at, list(np.eye(3)[::-1]))
            yield Hole(
                link, mouth, outward, (Seat(part.name, number, anchor, kind, at, pull, axis, is_keyed),)
            )


def _unit(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1.0)


def link_at(robot: Robot, poses: dict[str, tuple[Array, Array]], named: str, foot: Array) -> str:
    """Return the link that a foot stands on. A file may give a point in the frame of any link that is fixed to it."""
    links, around = robot.skeleton.links, foot + _SAME * np.array(list(product((-1, 1), repeat=3)))

    def touched(link: str) -> int:
        rotation, position = poses[link]
        return int(_is_inside(link_shapes(robot.skeleton, link), (around - position) @ rotation).sum())

    fixed = [name for name, link in links.items() if link.body == links[named].body]
    return max([named, *sorted({*fixed} - added_links(robot))], key=touched)


def _is_inside(shapes: Sequence[Solid], points: Array) -> Mask:
    found = [shape.contains((points - shape.position) @ shape.rotation) for shape in shapes]
    return np.any([np.zeros(len(points), bool), *found], axis=0)


def _run_through(shapes: Sequence[Solid], start: Array, way: Array, most: float) -> float:
    """Return how far a line from this point runs through the shapes, or `most` if it goes no less far."""
    low, high = min(_SAME, most), most
    for _ in range(3):
        tried = np.linspace(low, high, 200)
        is_inside = _is_inside(shapes, start + np.outer(tried, way))
        if is_inside.all() or not is_inside[0]:
            return most if is_inside[0] else 0.0
        low, high = tried[is_inside.argmin() - 1 :][:2]
    return float(high)


def _way_out(shapes: Sequence[Solid], point: Array, axes: list[Array]) -> tuple[Array, Array]:
    """Return the mouth and the outward direction of the shortest hole to a point inside, along one of these axes."""
    size = max((np.abs(shape.bounds - point).sum() for shape in shapes), default=0.0)
    exits = [(_run_through(shapes, point, way, size), way) for axis in axes for way in (axis, -axis)]
    length, way = min(exits, key=lambda each: round(each[0] / _SAME))
    return point + length * way, way


def drilled(shapes: Sequence[Solid], hole: Hole) -> Hole:
    """Return a hole with the link's thickness there, if the drill comes out of it."""
    thickness = _run_through(shapes, hole.mouth, -hole.outward, hole.reach)
    return replace(hole, through=thickness if 0 < thickness < hole.reach else None)


def _faults(shapes: Sequence[Solid], hole: Hole) -> Iterator[str]:
    """Yield what stands in the way of making a stud's hole as it is drawn."""
    stud, ring = hole.stud, ring_about(hole.outward)
    if not stud.is_strong:
        yield "too much load for a stud"
    if any(h < -_SAME and not seat.anchor.bracket for seat, h in zip(hole.seats, hole.heights, strict=True)):
        yield "seat is inside the link"
    if any(seat.kind == "pulley" and abs(seat.axis @ hole.outward) < 0.999 for seat in hole.seats):
        yield "pulley needs a fork"
    if any(seat.is_keyed for seat in hole.seats):
        yield "key the pulley to the link"
    shallow, middle = hole.along(np.array([2 * _SAME, hole.depth / 2]))
    if not shapes:
        yield "link has no shape"
    elif not _is_inside(shapes, middle + EDGE * stud.diameter * ring).all():
        yield "too near the side"
    elif not _is_inside(shapes, shallow + 6 * _SAME * ring).all():
        yield "starts on an edge"
