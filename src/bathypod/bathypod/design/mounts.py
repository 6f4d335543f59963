"""Chooses what holds each anchor, eyelet and pulley: a joint's axle, a stud, a bent plate, or at last a welded post."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bathypod.base.records import Array, Records, concatenate, from_rows, zeros
from bathypod.design.brackets import LARGEST_STUD, bracket_size
from bathypod.design.clearance import Piece
from bathypod.design.holes import Hole, Seat, drilled, link_at, link_poses, link_shapes, stud_holes
from bathypod.design.loads import find_bearings
from bathypod.design.parts import MusclePart
from bathypod.design.plate_search import find_plate
from bathypod.design.plates import MOST_PIECES, RIM, Duty, Fold, hole_centres, lay_plate, moved, on_plate
from bathypod.design.surfaces import added_links
from bathypod.design.swept import GAP, Room, as_pieces, obstacle
from bathypod.robot.description import Robot
from bathypod.views.cad.step import ring_about

_STRAY = 0.1
"""A plate also bears its limit load with this share of it added from any side, which keeps it from buckling."""
_HEAVIEST, _LIGHT = 3.0, 0.03
"""A plate weighs at most so many times as much as the stud that it replaces, and so many kilograms more."""
_MIRROR = np.diag([1.0, -1.0, 1.0])
_found: dict[object, list[Hole]] = {}


def find_holes(robot: Robot, muscles: Sequence[MusclePart]) -> list[Hole]:
    """Return the holes for all the mounts, link by link, each with a tag that is the robot's only one.

    The last robot's are kept, since a design is weighed many times while its gait is tuned.
    """
    paths = [(m.name, m.swollen_diameter, m.fitting_diameter, m.tendon_length) for m in muscles]
    points = [
        (a.link, a.at, a.foot, a.load, a.pulley_diameter, a.pulley_axis) for m in muscles for a in m.anchors
    ]
    ranges = robot.skeleton.joints["lower"], robot.skeleton.joints["upper"], robot.stand, robot.lie
    added = added_links(robot)
    shapes = [shape.bounds.tobytes() for shape in robot.skeleton.shapes if shape.link not in added]
    key = robot.settings.urdf, *shapes, *paths, *points, np.array(ranges).tobytes()
    if key not in _found:
        _found.clear()
        _found[key] = _tagged(robot, _Fitter(robot, muscles).holes())
    return _found[key]


def mount_notes(robot: Robot, holes: Sequence[Hole]) -> Iterator[str]:
    """Name the mounts that cannot be made as they are drawn or be screwed on, and what their links must allow for."""
    count = sum(bool(hole.seats) for hole in holes)
    if doubtful := [f"{h.tag} for {h.seats[0].muscle} ({h.remarks[0]})" for h in holes if h.remarks]:
        named = ", ".join(doubtful[:3]) + (f", and {len(doubtful) - 3} more" if len(doubtful) > 3 else "")
        yield f"{len(doubtful)} of the {count} mounts cannot be made as they are drawn in holes.pdf: {named}."
    if links := [hole.link for hole in holes if hole.is_welded]:
        yield (
            f"{len(links)} of the {count} mounts have no room for screws, and are posts to weld on. Make these "
            f"links of stainless steel, or in one piece with their posts: {', '.join(dict.fromkeys(links))}."
        )
    if steps := dict(_shoulders(robot, holes)):
        listed = ", ".join(f"{joint} Ø{1e3 * diameter:g}" for joint, diameter in steps.items())
        yield (
            "An axle is drawn for what it carries beside its joint. To bear the joint's own limit loads too, it needs "
            f"a bearing on each side of the link, or else to be this thick within the joint: {listed}."
        )


def _shoulders(robot: Robot, holes: Sequence[Hole]) -> Iterator[tuple[str, float]]:
    """Yield each joint whose axle is too thin to be its pin as a cantilever, with the diameter that would do."""
    axles = {hole.axle: hole.stud.diameter for hole in holes if hole.axle}
    for bearing in (each for each in find_bearings(robot) if each.joint in axles):
        force = math.hypot(bearing.radial, bearing.axial)
        if (needed := bracket_size(force, bearing.moment / force).diameter) > axles[bearing.joint]:
            yield bearing.joint, needed


def _tagged(robot: Robot, holes: list[Hole]) -> list[Hole]:
    """Number the holes by their links, and the plates' blanks from the shortest."""
    links, blanks = list(robot.skeleton.links), {}
    for hole in holes:
        if (fold := hole.plate) is not None:
            sizes = (
                fold["thickness"],
                fold["screw"],
                fold["pin"],
                fold["width"],
                fold["land"],
                fold["bend"] / 20,
            )
            blanks[hole] = tuple((1e4 * np.r_[np.abs(hole_centres(fold)).ravel()[::-1], sizes]).round())
    patterns = {blank: f"P{number}" for number, blank in enumerate(sorted({*blanks.values()}), start=1)}
    return [
        replace(hole, tag=f"H{number}", pattern=patterns[blanks[hole]] if hole in blanks else "")
        for number, hole in enumerate(sorted(holes, key=lambda hole: links.index(hole.link)), start=1)
    ]


def _will_do(stud: Hole) -> bool:
    return bool(stud.axle) or (not stud.remarks and stud.stud.diameter <= LARGEST_STUD)


class _Fitter:
    """Fits the mounts one at a time, each clear of those before it and of the least room that the rest will need."""

    def __init__(self, robot: Robot, muscles: Sequence[MusclePart]) -> None:
        self.robot, self.links, self.poses = robot, robot.skeleton.links, link_poses(robot)
        self.room, self.studs = Room(robot, muscles), stud_holes(robot, muscles)
        self.settled: dict[Hole, list[Hole]] = {}
        self.searched: list[tuple[Array, float, Records[Fold]]] = []
        """Each point for which a plate was sought, its load, and the plate if any; in the root's frame, standing."""
        for index, body in enumerate(robot.skeleton.bodies[1:], start=1):
            # A joint's pin is taken to span the thinnest way of the link that it moves.
            half = self.room.links.grids[index]["half"].min()
            pin = as_pieces(np.outer((-half, half), body["axis"])[None], min(half / 4, 0.003), index)
            self.room.put(index, f"the pin of {robot.joint_names[index - 1]}", index, pin)
        for stud in self.studs:
            self._put(stud, self._stud_pieces(stud, is_whole=_will_do(stud)))

    def holes(self) -> list[Hole]:
        """Return the holes in the order of their muscles. Studs are settled first, and then the largest plates."""
        order = sorted(self.studs, key=lambda h: (not _will_do(h), -round(h.load * h.stud.length, 3)))
        while stud := next((stud for stud in order if stud not in self.settled), None):
            self.settled[stud] = [stud] if stud.axle else self._settle(stud)
        return [hole for stud in self.studs for hole in self.settled[stud]]

    def _put(self, stud: Hole, pieces: Records[Piece]) -> None:
        self.room.put(stud, f"the mount of {stud.seats[0].muscle}", self.links[stud.link].body, pieces)

    def _settle(self, stud: Hole) -> list[Hole]:
        """Return the first that can be made of a small stud, plates, a large stud and a post; or else the stud."""
        self.room.things.pop(stud, None)
        other = self._in_the_way(stud)
        can_change = all(seat.anchor.bracket and not seat.is_keyed for seat in stud.seats)
        can_change &= bool(link_shapes(self.robot.skeleton, stud.link))
        # Where a muscle is in the way even of a stud, a long search for a plate is seldom of use.
        wants_plates = can_change and (other is not None or not _will_do(stud))
        if wants_plates and (holes := self._plates(stud, is_thorough=not isinstance(other, str))):
            return holes
        hole = stud
        if can_change and stud.remarks and stud.stud.is_strong and not stud.far_seats:
            hole = replace(stud, is_welded=True, through=None, remarks=())
        # The layout left room for this, so a plate that has taken that room is fitted again.
        while (other := self._in_the_way(hole)) in self.settled and self.settled[other][0].plate is not None:
            del self.settled[other], self.room.things[other]
        if other is not None:
            name = self.room.things[other].name if other in self.room.things else "another link"
            hole = replace(hole, remarks=(*hole.remarks, f"may touch {name}"))
        self._put(stud, self._stud_pieces(hole, is_whole=True))
        return [hole]

    def _in_the_way(self, hole: Hole) -> object:
        """Return the key of what a stud or a post would touch, or None. Its own muscles are fixed to it."""
        link, rod = self.links[hole.link], self._stud_pieces(hole, is_whole=True)[:1]
        nearby, keys = self.room.around(
            link.body, rod["middle"][0], rod["reach"][0] + GAP, [s.muscle for s in hole.seats], 1.0
        )
        return [*keys, None][obstacle(nearby, rod, 0)]

    def _stud_pieces(self, hole: Hole, is_whole: bool) -> Records[Piece]:
        """Return a stud and its pulleys. One that will give way to a plate keeps only its outer half."""
        link, heights, radius = self.links[hole.link], hole.heights, hole.stud.diameter / 2
        lines, radii = (
            [hole.along(-np.array([max(*heights, 0.0), min(*heights, radius - hole.depth)]))],
            [radius],
        )
        if not is_whole:
            lines = [np.array([seat.at, (seat.at + hole.mouth) / 2]) for seat in hole.seats]
            radii = [radius / 2] * len(lines)
        rod = as_pieces(link.position + np.array(lines) @ link.rotation.T, np.array(radii), link.body)
        return concatenate(rod, self._pulley_pieces(hole))

    def _pulley_pieces(self, hole: Hole) -> Records[Piece]:
        """Return sixteen chords and eight diameters of each pulley."""
        link, lines, radii = self.links[hole.link], [], []
        for seat in hole.seats:
            if diameter := seat.anchor.pulley_diameter:
                rim = link.position + (seat.at + diameter / 2 * ring_about(seat.axis)[::2]) @ link.rotation.T
                lines += [*pairwise(rim), *zip(rim[:8], rim[8:], strict=False)]
                radii += [(seat.anchor.pulley_width or 0.0) / 2] * 24
        return as_pieces(np.reshape(lines, (-1, 2, 3)), np.array(radii), link.body)

    def _plates(self, stud: Hole, is_thorough: bool) -> list[Hole]:
        """Return the holes of a plate for each point that a stud holds, or none if any point can have no plate."""
        body, holes, pieces = self.links[stud.link].body, [], self._pulley_pieces(stud)
        for place in dict.fromkeys(tuple(seat.at.round(4)) for seat in stud.seats):
            own = replace(
                stud, seats=tuple(s for s in stud.seats if tuple(s.at.round(4)) == place), far_seats=0
            )
            if (fold := self._plate(own, is_thorough)) is None:
                self.room.things.pop(stud, None)
                return []
            count = lay_plate(fold, body, added := zeros(Piece, MOST_PIECES))
            self._put(stud, pieces := concatenate(pieces, added[:count]))
            holes += self._screw_holes(own, fold)
        return holes

    def _plate(self, stud: Hole, is_thorough: bool) -> Fold | None:
        """Find a plate for a stud's one point. It is the mirror image of that on the other side, if that fits."""
        duty, names = self._duty(stud), [seat.muscle for seat in stud.seats]
        turn, at = (self.room.frames[0, duty.body][key] for key in ("rotation", "position"))
        twins = [
            folds
            for point, load, folds in self.searched
            if math.dist(_MIRROR @ point, at + turn @ duty.at) < GAP / 10 and abs(load / stud.load - 1) < 0.01
        ]
        if twins and not len(twins[-1]):
            return None
        first = [moved(fold, turn.T @ _MIRROR, -at @ turn) for folds in twins[-1:] for fold in folds]
        hub = RIM * duty.pin + (stud.seats[0].anchor.pulley_diameter or 0.0) + 5 * GAP
        fold = find_plate(
            duty,
            self.room.links.surfaces,
            lambda reach: self.room.around(duty.body, duty.at, reach, names, hub)[0],
            from_rows(Fold, first),
            is_thorough,
        )
        found = from_rows(Fold, [] if fold is None else [moved(fold, turn, at)])
        self.searched.append((at + turn @ duty.at, stud.load, found))
        return fold

    def _duty(self, stud: Hole) -> Duty:
        link, first = self.links[stud.link], stud.seats[0]
        greatest = link.rotation @ sum(seat.anchor.load * seat.pull for seat in stud.seats)
        strays = greatest + _STRAY * stud.load * np.vstack([np.eye(3), -np.eye(3)])
        forces = np.vstack([strays, np.unique(sum(seat.anchor.swing for seat in stud.seats), axis=0)])
        axis, heaviest = (
            link.rotation @ first.axis * (first.kind != "anchor"),
            _HEAVIEST * stud.stud.mass + _LIGHT,
        )
        return Duty(
            link.body, link.in_body(first.at), axis, first.offset, stud.tip_screw.diameter, forces, heaviest
        )

    def _screw_holes(self, stud: Hole, fold: Fold) -> list[Hole]:
        """Return a plate's holes, in the frame of the link that it sits on."""
        frame = self.room.frames[0, self.links[stud.link].body]
        seat = frame["position"] + frame["rotation"] @ (fold["site"] - fold["flat"] * fold["normal"])
        name = link_at(self.robot, self.poses, stud.link, seat)
        old, link = self.links[stud.link], self.links[name]
        plate, turn = (
            moved(fold, link.rotation.T, -link.position @ link.rotation),
            old.rotation.T @ link.rotation,
        )

        def anew(seat: Seat) -> Seat:
            at = (old.in_body(seat.at) - link.position) @ link.rotation
            return seat._replace(at=at, pull=seat.pull @ turn, axis=seat.axis @ turn)

        mouths = [
            np.array(on_plate(plate, x, y, -plate["thickness"] / 2)) for x, y in hole_centres(plate)[:2]
        ]
        return [
            drilled(
                link_shapes(self.robot.skeleton, name), Hole(name, mouth, plate["normal"], seats, plate=plate)
            )
            for mouth, seats in zip(mouths, (tuple(map(anew, stud.seats)), ()), strict=True)
        ]
