"""A robot's mounts, anchors, eyelets, pulleys, fittings, muscles and tendons, as solids in mm."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from bathypod.base.records import Array
from bathypod.design.holes import Hole
from bathypod.design.parts import MusclePart
from bathypod.design.plates import Fold, blank, bores, hole_centres, on_plate
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.robot.routing import path_points
from bathypod.views.cad.step import Body, Folded, Turned

_STEEL, _PLATE, _BRASS, _FITTING = "#808890", "#a4b0bc", "#c8a040", "#c4c8cc"


def hole_solids(hole: Hole) -> list[Body]:
    """Return what goes in a hole, and what that holds, in the link's frame. Each of those is centred on its point."""
    r, plate = 500 * hole.stud.diameter, hole.plate
    if plate is not None:
        face, end = 1e3 * plate["thickness"], 1e3 * (plate["thickness"] - hole.screw_length)
        section = [(0, end), (r, end), (r, face), (1.6 * r, face), (1.6 * r, face + 2 * r), (0, face + 2 * r)]
        screw = Turned(
            f"{hole.tag} screw {hole.stud.thread}", _STEEL, 1e3 * hole.mouth, hole.outward, section
        )
        if not hole.seats:
            return [screw]
        folded = plate_solid(f"{hole.tag} plate {hole.pattern}", plate)
        return [screw, folded, *_seat_solids(hole, 500 * plate["pin"], ("pulley",))]
    # It passes through an anchor's ring, and stops at an eyelet's.
    ends = [
        1e3 * h + math.copysign(r, h) * (-1 if s.kind == "eyelet" else 0.5)
        for s, h in zip(hole.seats, hole.heights, strict=True)
    ]
    low, high = min(*ends, -1e3 * hole.depth), max(*ends, 0.0)
    rod = Turned(
        f"{hole.tag} {hole.kind}",
        _STEEL,
        1e3 * hole.mouth,
        hole.outward,
        [(0, low), (r, low), (r, high), (0, high)],
    )
    if hole.is_welded:
        return [rod, *_seat_solids(hole, 500 * hole.pin.diameter, ("pulley",))]
    return [rod, *_seat_solids(hole, r, ("anchor", "eyelet", "pulley"))]


def plate_solid(name: str, fold: Fold) -> Folded:
    """Return a bent plate, in the frame in which it is placed."""
    half, flat = fold["thickness"] / 2, blank(fold)
    facets = [
        1e3 * np.array([[on_plate(fold, x, y, z) for x, y in each] for z in (-half, half)]) for each in flat
    ]
    centres = [1e3 * np.array(on_plate(fold, x, y, -half)) for x, y in hole_centres(fold)]
    return Folded(
        name, _PLATE, facets, list(zip((0, 0, len(flat) - 1), centres, 500 * bores(fold), strict=True))
    )


def _seat_solids(hole: Hole, r: float, kinds: Sequence[str]) -> Iterator[Turned]:
    """Yield a wheel or a ring with this bore's radius for each seat of these kinds. Muscles may share one."""
    for seat in {
        (*s.at.round(5), s.anchor.pulley_diameter): s for s in hole.seats if s.kind in kinds
    }.values():
        section = [(r, -r / 2), (1.5 * r, -r / 2), (1.5 * r, r / 2), (r, r / 2)]
        if seat.anchor.pulley_diameter and seat.anchor.pulley_width:
            pitch, half = 500 * seat.anchor.pulley_diameter, 500 * seat.anchor.pulley_width
            groove, bore = min(half, pitch) / 3, min(r, pitch / 2)
            rim = [(pitch + groove, -half), (pitch - groove, 0.0), (pitch + groove, half)]
            section = [(bore, -half), *rim, (bore, half)]
        axis = hole.outward if seat.kind == "anchor" else seat.axis
        yield Turned(f"{hole.tag} {seat.kind}", _BRASS, 1e3 * seat.at, axis, section)


def muscle_solids(robot: Robot, number: int, part: MusclePart, colour: str) -> list[Turned]:
    """Return a muscle's fittings, braid and tendon, in the root's frame as the robot stands. The braid is swollen."""
    frames = body_frames(robot.skeleton.bodies, robot.stand)
    line = 1e3 * path_points(robot.muscles.records[number], robot.muscles.routes, frames)
    reached = np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()]
    fitting, end = 1e3 * part.fitting_length, reached[-1] - 1e3 * part.tendon_length
    collar, swollen, cord = (
        500 * part.fitting_diameter,
        500 * part.swollen_diameter,
        500 * part.tendon_diameter,
    )
    tube, shoulder = 500 * part.diameter, min(1e3 * part.diameter, (end - 2 * fitting) / 3)
    braid = fitting, fitting + shoulder, end - fitting - shoulder, end - fitting
    sections = (
        ("fitting", _FITTING, (0, fitting), (collar, collar)),
        ("braid", colour, braid, (tube, swollen, swollen, tube)),
        ("fitting", _FITTING, (end - fitting, end), (collar, collar)),
        ("tendon", colour, (end, reached[-1]), (cord, cord)),
    )
    return [
        Turned(f"{part.name} {name}", paint, *piece)
        for name, paint, marks, radii in sections
        for piece in _along(line, reached, marks, radii)
    ]


def _along(
    line: Array, reached: Array, marks: Sequence[float], radii: Sequence[float]
) -> Iterator[tuple[Array, Array, list[tuple[float, float]]]]:
    """Yield an origin, an axis and a profile for each straight piece of a tube, with these radii at these marks."""
    least = 0.01
    for (start, end), (first, last) in zip(pairwise(line), pairwise(reached), strict=True):
        low, high = max(first, marks[0]), min(last, marks[-1])
        if high - low > least:
            own = [low, *(mark for mark in marks if low + least < mark < high - least), high]
            side = [(float(np.interp(mark, marks, radii)), mark - first) for mark in own]
            yield start, (end - start) / (last - first), [(0, low - first), *side, (0, high - first)]
