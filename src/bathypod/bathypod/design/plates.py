"""A bracket that is cut from sheet and bent once: its shape, its strength, and how it sits on its link.

Its foot takes two screws. Beyond them is the bend, and then an arm tapers to a tip with one hole. The origin of the
flat blank is midway between the screws. Its x runs along the bend, and its y towards that.
"""

import math
from itertools import pairwise
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.spatial import ConvexHull

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Array3, Records
from bathypod.base.vectors import (
    AnyVector,
    Vector,
    add_scaled,
    clamp,
    cross,
    dot,
    norm,
    scale,
    store,
    subtract,
    vector,
)
from bathypod.design.brackets import EDGE, ENGAGEMENT, STEEL, STRESS, THREADS
from bathypod.design.clearance import Piece, put_piece
from bathypod.design.surfaces import Surfaces, nearest

_SHEETS = 0.002, 0.003, 0.004, 0.005, 0.006, 0.008, 0.01
_SCREWS = tuple((each.diameter, math.pi / 4 * each.root**2) for each in THREADS[:6])
"""The diameter of each screw, and the area of its root."""
INNER_RADIUS = 2.0
"""That of the bend, in thicknesses. Duplex steel may crack on a tighter one."""
RIM = 1.5
"""From the centre of a hole to the plate's edge, in diameters of its screw."""
_LEVER = 0.8
"""A foot that is pried off its link bears on that so many diameters from its screws."""
_MOST_BEND, _MOST_FLAT = math.radians(95), 0.002
"""A sharper bend would cover the screws. A curved link is milled no deeper than this to give the foot a flat."""
_MODULUS, _SAG = 200e9, 0.02
"""Young's modulus, and the share of its length by which an arm may yield sideways."""
_TOUCH = 5e-5
_DRILL = 10
"""A drill and a key need so many diameters of room over a screw."""
_ARC = 6
"""A bend is drawn in so many facets."""
_FRAME, _FEW_RUNGS = 16, 5
"""A plate has so many capsules besides its rungs, and so many rungs for a first look."""
ROUGH_PIECES, MOST_PIECES = _FRAME + _FEW_RUNGS, _FRAME + 200


class Fold(TypedDict):
    """A plate in its body's frame, in SI units. Up to `land` it is proposed, and `fit_folds` finds the rest."""

    site: Array3  # The link's surface, midway between the screws.
    along: Array3  # With across: the blank's x and y, where its foot lies.
    across: Array3
    normal: Array3
    tip: Array3  # The centre of the tip's hole.
    spacing: float  # That of the screws.
    in_line: float  # It is 0 if they lie along x, and 1 if along y.
    width: float  # It is at least what the screws need.
    land: float  # The bend starts this far beyond the washers.
    pin: float  # The diameter of the screw in the tip.
    thickness: float
    screw: float
    flat: float  # How far under `site` the foot sits.
    bend: float  # It is positive away from the link.
    straight: float  # With aside: from the middle of the bend's end to the tip, along y and x.
    aside: float
    mass: float  # With its screws. It is infinite if the plate cannot be made.


class Duty(NamedTuple):
    """What a plate must hold, in its body's frame."""

    body: int
    at: Array
    axis: Array
    """The arm must be square to this, unless it is zero."""
    offset: float
    """How far the arm's face is from `at`, along that."""
    pin: float
    forces: Array
    heaviest: float
    """No plate of a greater mass is of use."""


@inlined
def screw_place(fold: Fold, end: float) -> tuple[float, float]:
    """Return the x and y of the screw at one end of their row, which is -1 or 1."""
    half = end * fold["spacing"] / 2
    return half * (1 - fold["in_line"]), half * fold["in_line"]


@inlined
def _heel(fold: Fold) -> float:
    """Return the least y of the blank."""
    return screw_place(fold, -1.0)[1] - RIM * fold["screw"]


@inlined
def bend_start(fold: Fold) -> float:
    """Return the y at which the bend starts."""
    return screw_place(fold, 1.0)[1] + fold["screw"] + fold["land"]


@inlined
def _radius(fold: Fold) -> float:
    return (INNER_RADIUS + 0.5) * fold["thickness"]


@inlined
def bend_end(fold: Fold) -> float:
    """Return the y at which the bend ends. The middle of the sheet keeps its length."""
    return bend_start(fold) + _radius(fold) * abs(fold["bend"])


@kernel
def on_plate(fold: Fold, x: float, y: float, z: float) -> Vector:
    """Return where a point of the blank lies once that is bent and mounted. It is z above the sheet's middle."""
    radius, way = _radius(fold), math.copysign(1.0, fold["bend"])
    start = bend_start(fold)
    turn = min(max(y - start, 0.0) / radius, abs(fold["bend"]))
    beyond, cosine, sine = y - start - radius * turn, math.cos(turn), math.sin(turn)
    across = start + (radius - way * z) * sine + beyond * cosine
    up = fold["thickness"] / 2 - fold["flat"] + way * (radius * (1 - cosine) + beyond * sine) + z * cosine
    level = add_scaled(add_scaled(fold["site"], x, fold["along"]), across, fold["across"])
    return add_scaled(level, up, fold["normal"])


def moved(fold: Fold, rotation: Array, position: Array) -> Fold:
    """Return a plate in an outer frame, given the pose there of its own. That may be a mirror image."""
    new, hand = fold.copy(), np.sign(np.linalg.det(rotation))
    new["site"], new["tip"] = position + rotation @ fold["site"], position + rotation @ fold["tip"]
    new["across"], new["normal"] = rotation @ fold["across"], rotation @ fold["normal"]
    new["along"], new["aside"] = hand * rotation @ fold["along"], hand * fold["aside"]
    return new


def blank(fold: Fold) -> list[Array]:
    """Return the corners of the foot, of each facet of the bend, and of the arm, anticlockwise from the lower left."""
    half, end = fold["width"] / 2, bend_end(fold)
    rows = [_heel(fold), *np.linspace(bend_start(fold), end, 1 + _ARC * (abs(fold["bend"]) > 1e-3))]
    rows[-1] = end
    turns = np.linspace(0, math.tau, 24, endpoint=False)
    rim = hole_centres(fold)[2] + RIM * fold["pin"] * np.c_[np.cos(turns), np.sin(turns)]
    points = np.vstack([(-half, end), (half, end), rim])
    arm = ConvexHull(points).vertices
    strips = [[(-half, a), (half, a), (half, b), (-half, b)] for a, b in pairwise(rows)]
    return [*np.array(strips), points[np.roll(arm, -arm.argmin())]]


def outline(fold: Fold) -> Array:
    """Return the corners of the blank's edge, anticlockwise."""
    foot, *_, arm = blank(fold)
    return np.vstack([foot[:2], arm[1:], arm[:1]])


def hole_centres(fold: Fold) -> Array:
    """Return the places on the blank of the two screws and of the tip's hole."""
    tip = fold["aside"], bend_end(fold) + fold["straight"]
    return np.array([screw_place(fold, -1.0), screw_place(fold, 1.0), tip])


def plate_bulk(fold: Fold) -> tuple[float, Array]:
    """Return a plate's volume and its centre of mass, from the triangles of its facets less its holes."""
    triangles = np.array([(facet[0], *pair) for facet in blank(fold) for pair in pairwise(facet[1:])])
    areas = np.r_[np.linalg.det(triangles[:, 1:] - triangles[:, :1]) / 2, -math.pi / 4 * bores(fold) ** 2]
    centres = [on_plate(fold, x, y, 0.0) for x, y in (*triangles.mean(axis=1), *hole_centres(fold))]
    return float(areas.sum() * fold["thickness"]), np.average(centres, axis=0, weights=areas)


def bores(fold: Fold) -> Array:
    """Return the diameters of the screws' holes and of the tip's. A close fit is a twentieth wider than its screw."""
    return np.ceil(1e4 * 1.05 * np.array([fold["screw"], fold["screw"], fold["pin"]]) - 1e-6) / 1e4


@kernel
def fit_folds(folds: Records[Fold], duty: Duty, surfaces: Surfaces, must_sit: bool) -> None:
    """Give each plate the thinnest sheet and screws that bear its loads, and if it must, a seat on its link."""
    for fold in folds:
        sheet, screw, fold["pin"], fold["mass"] = 0, 0, duty.pin, math.inf
        while sheet < len(_SHEETS) and screw < len(_SCREWS):
            fold["thickness"], fold["screw"], fold["flat"] = _SHEETS[sheet], _SCREWS[screw][0], 0.0
            fold["width"] = max(fold["width"], 2 * (screw_place(fold, 1.0)[0] + RIM * fold["screw"]))
            if fold["spacing"] < 2.4 * fold["screw"] or not _reach(fold, duty):
                break
            if _mass(fold) > duty.heaviest or fold["thickness"] > 0.6 * fold["width"]:
                break
            if must_sit and not (_sit(fold, surfaces, duty.body) and _reach(fold, duty)):
                break
            if not _screws_bear(fold, duty, _SCREWS[screw][1]):
                screw += 1
            elif not _sheet_bears(fold, duty):
                sheet += 1
            else:
                if not (must_sit and _cuts_link(fold, surfaces, duty.body)):
                    fold["mass"] = _mass(fold)
                break


@inlined
def _mass(fold: Fold) -> float:
    """Return about what a plate and its screws weigh."""
    width, tip = fold["width"], RIM * fold["pin"]
    area = width * (bend_end(fold) - _heel(fold) + fold["straight"] / 2)
    area += tip * (math.hypot(fold["straight"], fold["aside"]) + math.pi / 2 * tip)
    return STEEL * (area * fold["thickness"] + 6 * fold["screw"] ** 3)


@kernel
def _reach(fold: Fold, duty: Duty) -> bool:
    """Bend the plate so that its arm is the tangent from the bend to the tip, and say whether it can be."""
    radius, normal, across = _radius(fold), fold["normal"], fold["across"]
    side = math.copysign(1.0, dot(subtract(fold["tip"], duty.at), duty.axis))
    if duty.offset:
        store(fold["tip"], add_scaled(duty.at, side * (duty.offset + fold["thickness"] / 2), duty.axis))
    offset = subtract(fold["tip"], fold["site"])
    out, up = (
        dot(offset, across) - bend_start(fold),
        dot(offset, normal) + fold["flat"] - fold["thickness"] / 2,
    )
    if norm(duty.axis):  # The bend is given, so the foot is made as long as suits.
        turn = math.atan2(-dot(duty.axis, across) * math.copysign(1.0, up), dot(duty.axis, normal)) % math.pi
        slide = (
            out - radius * math.sin(turn) - (abs(up) - radius * (1 - math.cos(turn))) / math.tan(turn + 1e-12)
        )
        fold["land"], out = fold["land"] + slide, out - slide
    squared = out**2 + (abs(up) - radius) ** 2 - radius**2
    fold["straight"], fold["aside"] = math.sqrt(max(squared, 0.0)), dot(offset, fold["along"])
    turn = math.atan2(abs(up) - radius, out) + math.atan2(radius, fold["straight"])
    fold["bend"] = math.copysign(turn, up)
    is_square = (
        abs(dot(duty.axis, across) * math.cos(turn) + dot(duty.axis, normal) * math.sin(fold["bend"])) < 0.01
    )
    return (
        is_square
        and fold["land"] >= 0
        and -1e-9 <= turn <= _MOST_BEND
        and fold["straight"] > 1.1 * RIM * fold["pin"]
    )


@inlined
def _under(fold: Fold, x: float, y: float, depth: float) -> Vector:
    """Return a point of the link, at a depth under the foot."""
    return add_scaled(on_plate(fold, x, 0.0, -fold["thickness"] / 2 - depth), y, fold["across"])


@kernel
def _sit(fold: Fold, surfaces: Surfaces, body: int) -> bool:
    """Sink the foot until the link is under it all round each screw, and say whether each hole then has its wall."""
    screw = fold["screw"]
    for point in range(16):
        is_deep, centre, turn = point >= 8, screw_place(fold, point % 2 * 2 - 1.0), point // 2 * math.pi / 2
        reach, depth = EDGE * screw if is_deep else screw, screw * is_deep
        x, y = centre[0] + reach * math.cos(turn), centre[1] + reach * math.sin(turn)
        while True:
            lack = nearest(surfaces, body, _under(fold, x, y, depth))[0]
            if lack <= _TOUCH:
                break
            if is_deep:  # A screw may come out of the back of a thin link, but not of its side.
                if lack > max(nearest(surfaces, body, _under(fold, *centre, depth))[0], 0.0) + _TOUCH:
                    return False
                break
            fold["flat"] += 1e-4 * math.ceil(1e4 * lack)
            if fold["flat"] > _MOST_FLAT + _TOUCH:
                return False
    return True


@kernel
def _station(fold: Fold, side: float, share: float) -> Vector:
    """Return a point of the sheet's middle, whose `side` is from -1 to 1.

    The foot starts at the `share` 0, the bend at 1 and the arm at 3, which ends at 4.
    """
    start, end, half = bend_start(fold), bend_end(fold), fold["width"] / 2
    x, y = (
        side * half,
        start + min(share - 1, 0.0) * (start - _heel(fold)) + max(share - 1, 0.0) * (end - start) / 2,
    )
    if share > 3:
        tip, slant = RIM * fold["pin"], math.hypot(fold["aside"], fold["straight"])
        ahead, beside = 1 + (1 - 0.4 * abs(side)) * tip / slant, side * tip / slant
        x += (share - 3) * (ahead * fold["aside"] + beside * fold["straight"] - x)
        y = end + (share - 3) * (ahead * fold["straight"] - beside * fold["aside"])
    return on_plate(fold, x, y, 0.0)


@kernel
def _cuts_link(fold: Fold, surfaces: Surfaces, body: int) -> bool:
    """Say whether the plate runs into its own link, but for where that is milled, or a drill cannot reach a hole."""
    half, screw = fold["thickness"] / 2, fold["screw"]
    for step in range(2 * _DRILL):
        x, y = screw_place(fold, step % 2 * 2 - 1.0)
        if (
            nearest(surfaces, body, on_plate(fold, x, y, half + (1 + step // 2) * screw))[0]
            < 0.9 * screw - fold["flat"]
        ):
            return True
    for share in (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.1, 3.2, 3.35, 3.5, 3.75, 4.0):
        for side in (-1.0, -0.5, 0.0, 0.5, 1.0):
            point = _station(fold, side, share)
            is_above = dot(subtract(point, fold["site"]), fold["normal"]) + fold["flat"] > half - _TOUCH
            if nearest(surfaces, body, point)[0] < half - is_above * fold["flat"] - 2 * _TOUCH:
                return True
    return False


@kernel
def _screws_bear(fold: Fold, duty: Duty, area: float) -> bool:
    """The screws take two moments as couples, and the third by prying. Their stress is von Mises's."""
    lever = subtract(duty.at, _under(fold, 0.0, 0.0, 0.0))
    row = vector(fold["across"] if fold["in_line"] else fold["along"])
    for force in duty.forces:
        moment, lift = cross(lever, force), dot(force, fold["normal"])
        tension = max(lift, 0.0) / 2 + abs(dot(moment, cross(row, fold["normal"]))) / fold["spacing"]
        tension += abs(dot(moment, row)) / (2 * _LEVER * fold["screw"])
        shear = norm(cross(force, fold["normal"])) / 2 + abs(dot(moment, fold["normal"])) / fold["spacing"]
        if tension**2 + 3 * shear**2 > (STRESS * area) ** 2:
            return False
    return True


@kernel
def _sheet_bears(fold: Fold, duty: Duty) -> bool:
    """Check sections through the screws, the bend and the arm, and how far the arm yields."""
    width, thickness, end = fold["width"], fold["thickness"], bend_end(fold)
    row, start = screw_place(fold, 1.0)[1], bend_start(fold)
    for y in (row, start, (start + end) / 2, end):
        middle = on_plate(fold, 0.0, y, 0.0)
        face, net = (
            subtract(on_plate(fold, 0.0, y, 1.0), middle),
            width - 1.1 * (2 - fold["in_line"]) * fold["screw"] * (y == row),
        )
        if not _section_bears(duty, middle, cross(face, fold["along"]), face, net, thickness):
            return False
    arm = subtract(fold["tip"], middle)
    root = width * fold["straight"] / norm(arm)
    for share in (0.0, 0.25, 0.5, 0.75):
        own = root + share * (2 * RIM * fold["pin"] - root)
        if not _section_bears(
            duty, add_scaled(middle, share, arm), scale(1 / norm(arm), arm), face, own, thickness
        ):
            return False
    # A cantilever that tapers to a point yields by F L^3 / (2 E I), for the I of its root.
    most = _SAG * 2 * _MODULUS * root * thickness**3 / 12 / (norm(arm) + end - row) ** 2
    for force in duty.forces:  # noqa: SIM110, since a kernel has no generators.
        if abs(dot(force, face)) > most:
            return False
    return True


@kernel
def _section_bears(
    duty: Duty, middle: Vector, way: Vector, face: AnyVector, width: float, thickness: float
) -> bool:
    """A rectangle takes tension, shear, two moments and a torque T, whose stress is T (3 + 1.8 t / w) / (w t^2)."""
    lever, side, area = subtract(duty.at, middle), cross(way, face), width * thickness
    for force in duty.forces:
        moment = cross(lever, force)
        direct = abs(dot(force, way)) + 6 * (
            abs(dot(moment, side)) / thickness + abs(dot(moment, face)) / width
        )
        shear = abs(dot(moment, way)) * (3 + 1.8 * thickness / width) / thickness + norm(cross(force, way))
        if direct**2 + 3 * shear**2 > (STRESS * area) ** 2:
            return False
    return True


@kernel
def lay_plate(fold: Fold, body: int, out: Records[Piece]) -> int:
    """Write the capsules that stand for a plate, and return their number.

    They are the screws' heads and holes, three rails, and rungs that fill the plate if `out` has room for them.
    """
    half, screw = fold["thickness"] / 2, fold["screw"]
    for index in range(2):
        x, y = screw_place(fold, 2 * index - 1.0)
        head, end = on_plate(fold, x, y, half + screw / 2), _under(fold, x, y, ENGAGEMENT * screw)
        put_piece(out[index], head, head, screw, body, body)
        put_piece(out[2 + index], head, end, screw / 2, body, body)
    for index in range(12):
        side, step = index // 4 - 1.0, index % 4 + 0.0
        put_piece(
            out[4 + index], _station(fold, side, step), _station(fold, side, step + 1), half, body, body
        )
    foot, bend = bend_start(fold) - _heel(fold), bend_end(fold) - bend_start(fold) + 1e-9
    arm = fold["straight"] + RIM * fold["pin"]
    rungs = min(2 + int((foot + bend + arm) / (half + 0.001)), len(out) - _FRAME)
    for index in range(rungs):
        y = (foot + bend + arm) * index / (rungs - 1)
        share = min(y / foot, 1.0) + 2 * clamp((y - foot) / bend, 0.0, 1.0) + max(y - foot - bend, 0.0) / arm
        put_piece(
            out[_FRAME + index], _station(fold, -1.0, share), _station(fold, 1.0, share), half, body, body
        )
    return _FRAME + rungs
