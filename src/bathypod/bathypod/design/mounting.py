"""Mounts a candidate pair on its links: its anchors, pulleys and brackets, and the room that they all take."""

import math
from collections.abc import Sequence

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Records
from bathypod.base.vectors import (
    AnyVector,
    Vector,
    add,
    add_scaled,
    clamp,
    cross,
    dot,
    matrix,
    norm,
    rotate,
    scale,
    store,
    subtract,
    times,
    unrotate,
    vector,
)
from bathypod.design.brackets import LARGEST_STUD
from bathypod.design.clearance import (
    AXLE,
    LOOSE,
    THREADED,
    Links,
    Piece,
    grid_distance,
    into_links,
    into_pieces,
    put_piece,
)
from bathypod.design.pair_task import (
    BEFORE,
    BRACKET,
    IDLER,
    OUTER,
    SHEAVE,
    STUD_LENGTHS,
    PairLimits,
    PairTask,
    Work,
    note,
)
from bathypod.design.sizes import LEAST_PULLEY, PULLEY_WIDTH
from bathypod.design.surfaces import in_frame, nearest, on_line
from bathypod.robot.kinematics import Frame, point_on
from bathypod.robot.pulleys import Wrap, wrap_round
from bathypod.robot.routing import Segment, place_segment, segment_ends

_CHORDS, _SPOKES = 8, 4
MOST_PIECES = 8 + _CHORDS + _SPOKES
"""Of one muscle."""
AXLE_REACH = 2.0
"""An eyelet is looked for within so many of the greatest moment arms, along its axle."""
_START, _END, _WHEEL, _ORIGIN = range(4)
"""What a bracket holds: an end of the muscle's segment, its pulley, or the start of its feed."""
_THREAD = 2.0
"""A stud's capsule starts this many radii inside its link, so that no two holes meet. One that is thicker than the
`LARGEST_STUD` only keeps room for a plate, which needs no such hole."""
_KNOT = 2e-4
"""A tendon is tied this far outside its sheave, so that rounding cannot put it inside."""
_LEAST_WRAP, _FLEET = 0.15, 0.14
"""A tendon always wraps its pulley by the first of these radians, and leaves its plane by no more than the second."""
_BRACKETS, _EDGES, _SOLES = 0.05, 0.6, 0.5
"""The costs of the longest bracket, of one on an edge, and of one on a foot, where the ground may strike it."""


@kernel
def route(task: PairTask, own: Array, index: int) -> None:
    """Put a muscle's anchors, its eyelet and its pulley where its numbers say."""
    limits, segment, home = task.limits[0], task.routes.segments[index], task.home % BEFORE
    pulley, frames, boxes = segment["pulley"], task.frames[limits["stand"]], limits["boxes"]
    store(segment["start"], _within(boxes[home], own))
    store(segment["end"], _within(boxes[1 - home], own[3:]))
    if task.home == BEFORE:
        store(task.feeds[index]["start"], _within(boxes[BEFORE], own))
        store(segment["start"], scale((2 * own[7] - 1) * limits["widest"] * AXLE_REACH, limits["axles"][0]))
    least = LEAST_PULLEY / 2 * task.size[0]["cord"]
    if task.guide == SHEAVE:
        pulley["radius"] = 5e-4 * math.ceil((least + own[6] * limits["widest"]) / 5e-4)
        _tie(limits, segment, frames, -1.0 if index == home else 1.0, limits["travels"][1 - index])
    elif task.guide == IDLER:
        store(pulley["centre"], _within(boxes[home], own[6:]))
        (start, end), frame = segment_ends(segment, frames), frames[pulley["body"]]
        centre = point_on(frame, pulley["centre"])
        axis = unrotate(matrix(frame["rotation"]), cross(subtract(centre, start), subtract(end, centre)))
        store(pulley["axis"], scale(1 / (norm(axis) + 1e-300), axis))
        pulley["radius"] = least
    store(task.feeds[index]["end"], segment["start"])


@kernel
def mirror(task: PairTask, index: int) -> None:
    """Route a twin's muscle as the mirror image of its original."""
    segment, original, home = task.routes.segments[index], task.routes.segments[index - 2], task.home % BEFORE
    carrier, axle = task.mirrors[1 - home if task.guide == SHEAVE else home], task.limits[0]["axles"][1]
    start = point_on(task.mirrors[home], original["start"])
    store(segment["start"], scale(dot(start, axle), axle) if task.home == BEFORE else start)
    store(segment["end"], point_on(task.mirrors[1 - home], original["end"]))
    store(segment["pulley"]["centre"], point_on(carrier, original["pulley"]["centre"]))
    store(
        segment["pulley"]["axis"],
        scale(-1.0, rotate(matrix(carrier["rotation"]), original["pulley"]["axis"])),
    )
    segment["pulley"]["radius"] = original["pulley"]["radius"]
    store(task.feeds[index]["start"], point_on(task.mirrors[BEFORE], task.feeds[index - 2]["start"]))
    store(task.feeds[index]["end"], segment["start"])


@inlined
def _within(box: Array, shares: AnyVector) -> Vector:
    return add(box[0], times(shares, box[1]))


@inlined
def _tie(limits: PairLimits, segment: Segment, frames: Records[Frame], way: float, travel: float) -> None:
    """Put a sheave on the axle, level with the tendon's end, and draw the muscle's start near to its plane.

    The tendon is then tied so far round its rim that some is still wound after the joint's `travel`.
    """
    (start, end), pulley = segment_ends(segment, frames), segment["pulley"]
    joint, frame, radius = frames[limits["bodies"][1]], frames[pulley["body"]], pulley["radius"]
    axis = scale(way, joint["spin"])
    centre = add_scaled(joint["position"], dot(subtract(end, joint["position"]), axis), axis)
    store(pulley["centre"], in_frame(frame, centre))
    store(pulley["axis"], unrotate(matrix(frame["rotation"]), axis))
    aside = dot(subtract(start, centre), axis)
    across = add_scaled(subtract(start, centre), -aside, axis)
    most, reach = _FLEET / 2 * norm(across), radius + _KNOT
    start = add_scaled(start, clamp(aside, -most, most) - aside, axis)
    store(segment["start"], in_frame(frames[segment["start_body"]], start))
    turn = math.acos(min(radius / norm(across), 1.0)) + travel + 2 * _LEAST_WRAP + math.acos(radius / reach)
    spoke = add_scaled(scale(math.cos(turn), across), math.sin(turn), cross(axis, across))
    store(segment["end"], in_frame(frame, add_scaled(centre, reach / norm(across), spoke)))


@inlined
def lack_of_lead(task: PairTask, index: int, pose: int) -> float:
    """Return how far a tendon is from wrapping its pulley fairly."""
    segment, frames, size = task.routes.segments[index], task.frames[pose], task.size[0]
    pulley, (start, end) = segment["pulley"], segment_ends(segment, frames)
    wrap, centre = wrap_round(pulley, frames, start, end), point_on(frames[pulley["body"]], pulley["centre"])
    lack = (_LEAST_WRAP - wrap.arc) * pulley["radius"]
    for offset in (subtract(start, centre), subtract(end, centre)):
        lack = max(lack, abs(dot(offset, wrap.axis)) - _FLEET * norm(offset))
    free = norm(subtract(end if task.guide == IDLER else start, centre)) - pulley["radius"]
    return max(lack, size["studs"][0, -1] + size["cord"] - free)


@inlined
def _held(task: PairTask, index: int, which: int) -> tuple[int, Vector, int]:
    """Return the body and the place of what a bracket holds, and what that stands on; or LOOSE if there is none."""
    segment, feed, is_fed = task.routes.segments[index], task.feeds[index], task.home == BEFORE
    if which == _START:
        return segment["start_body"], vector(segment["start"]), AXLE if is_fed else segment["start_body"]
    if which == _END:
        return (
            segment["end_body"],
            vector(segment["end"]),
            LOOSE if task.guide == SHEAVE else segment["end_body"],
        )
    if which == _WHEEL:
        body = segment["pulley"]["body"]
        return body, vector(segment["pulley"]["centre"]), (LOOSE, AXLE, body)[task.guide]
    return feed["start_body"], vector(feed["start"]), feed["start_body"] if is_fed else LOOSE


@kernel
def stand_brackets(task: PairTask, work: Work, index: int) -> float:
    """Find where each of a muscle's brackets stands and how thick it is, and return their cost."""
    longest, size, total = task.limits[0]["bracket"], task.size[0], 0.0
    for which in range(4):
        body, point, stands_on = _held(task, index, which)
        if stands_on == LOOSE and which != _END:
            continue
        length, foot = nearest(task.holds, body, point)
        note(work, BRACKET, length - longest, 0, index)
        row = int(which == _WHEEL or stands_on == AXLE)
        step = math.ceil(clamp(length / longest, 0.0, 1.0) * (STUD_LENGTHS - 1))
        work.feet[index, which, 3] = size["studs"][row, step]
        out = scale(size["studs"][row, step] / max(length, 1e-9), subtract(point, foot))
        depth = _THREAD if 2 * size["studs"][row, step] <= LARGEST_STUD else 0.0
        store(work.feet[index, which], add_scaled(foot, -depth, out))
        if length > 0 and stands_on != LOOSE:
            total += _BRACKETS * length / longest + size["prices"][row, step]
            total += 0.0 if stands_on == AXLE else _EDGES * _overhang(task.links, body, foot, out)
            sole = task.limits[0]["foot"]
            if body == task.limits[0]["bodies"][OUTER] and sole[3]:
                total += _SOLES * clamp(2 - norm(subtract(foot, sole)) / (1.2 * sole[3]), 0.0, 1.0)
    return total


@kernel
def _overhang(links: Links, body: int, foot: Vector, out: Vector) -> float:
    """Return how far a stud's hole breaks out of the sides of a link, in radii. `out` is a radius along the stud."""
    across = cross(out, (1.0, 0.0, 0.0) if abs(out[0]) < abs(out[1]) else (0.0, 1.0, 0.0))
    radius, total = norm(out), 0.0
    across = scale(radius / (norm(across) + 1e-300), across)
    for _ in range(4):
        total += max(grid_distance(links, body, add(add_scaled(foot, -0.6, out), across)), 0.0) / radius
        across = scale(1 / radius, cross(out, across))
    return min(total, 1.0)


@kernel
def lack_of_room(task: PairTask, work: Work, pose: int) -> float:
    """Return how far in all the pair, or its twin, cuts into a link, its joint, a muscle, the ground or the middle."""
    limits, links, frames = task.limits[0], task.links, task.frames[pose]
    is_apart, count, total, original = task.poses[pose]["is_apart"], 0, 0.0, 0.0
    for index in range(task.mounted):
        original, total = (total, 0.0) if index == 2 else (original, total)
        added, lack = _lay_pieces(task, work, index, pose, work.pieces[count:])
        own, segment = work.pieces[count : count + added], task.routes.segments[index]
        total += lack + into_links(links, frames, own, is_apart)
        total += into_pieces(links, own, work.pieces[:count], is_apart)
        total += into_pieces(links, own, task.neighbours[pose], is_apart)
        joint = frames[max(segment["start_body"], segment["end_body"])]["position"]
        nearest_point = on_line(own[0]["start"], own[0]["end"], joint)
        total += max(own[0]["radius"] + links.gap - norm(subtract(joint, nearest_point)), 0.0)
        for piece in own:
            start, end, radius, side = (
                piece["start"],
                piece["end"],
                piece["radius"] + links.gap,
                limits["side"],
            )
            total += max(task.poses[pose]["ground"] + piece["radius"] - min(start[2], end[2]), 0.0)
            if side and index < 2 and not (is_apart and piece["carrier"]):
                total += max(radius + side * limits["middle"] - min(side * start[1], side * end[1]), 0.0)
        count += added
    return max(original, total)


@kernel
def all_pieces(task: PairTask, work: Work, out: Sequence[Records[Piece]]) -> int:
    """Lay out the candidate that was last judged in every pose, and return the number of its pieces."""
    count = 0
    for pose in range(len(out)):
        count = 0
        for index in range(task.mounted):
            count += _lay_pieces(task, work, index, pose, out[pose][count:])[0]
    return count


@kernel
def _lay_pieces(task: PairTask, work: Work, index: int, pose: int, out: Records[Piece]) -> tuple[int, float]:
    """Write one muscle's pieces, itself first. Return their number, and how far it runs into its own parts."""
    segment, frames, size, is_fed = (
        task.routes.segments[index],
        task.frames[pose],
        task.size[0],
        task.home == BEFORE,
    )
    course, cord, inner = (
        place_segment(segment, frames),
        size["cord"] / 2,
        min(segment["start_body"], segment["end_body"]),
    )
    first, carrier = (
        (place_segment(task.feeds[index], frames), task.feeds[index]["start_body"])
        if is_fed
        else (course, inner)
    )
    fitted = course.length + first.length * is_fed - work.muscles[index]["tendon_length"] + size["fittings"]
    tip, count, lack, loose = (
        add_scaled(first.start, fitted, first.leaving),
        2,
        0.0,
        THREADED if is_fed else LOOSE,
    )
    put_piece(out[0], first.start, tip, size["radius"], LOOSE, carrier)
    if is_fed:
        put_piece(out[2], tip, first.end, cord, THREADED, carrier)
        tip, count, lack = (
            first.end,
            3,
            max(fitted + work.feet[index, _START, 3] + 2 * cord - first.length, 0.0),
        )
    first_stud, is_apart, crossing = count, task.poses[pose]["is_apart"], 0.0
    for which in range(4):
        (body, point, stands_on), foot = _held(task, index, which), work.feet[index, which]
        if stands_on != LOOSE:
            put_piece(
                out[count],
                point_on(frames[body], foot),
                point_on(frames[body], point),
                foot[3],
                stands_on,
                body,
            )
            crossing += into_pieces(task.links, out[count : count + 1], out[first_stud:count], is_apart)
            count += 1
    if not task.guide:
        put_piece(out[1], tip, course.end, cord, loose, inner)
        return count, lack + crossing
    pulley, radius = segment["pulley"], segment["pulley"]["radius"]
    wrap, centre = (
        wrap_round(pulley, frames, course.start, course.end),
        point_on(frames[pulley["body"]], pulley["centre"]),
    )
    put_piece(out[1], tip, add_scaled(centre, radius, wrap.spokes[0]), cord, loose, inner)
    put_piece(out[count], add_scaled(centre, radius, wrap.spokes[1]), course.end, cord, LOOSE, inner)
    if not is_fed:
        lack = max(fitted + min(radius, math.sqrt(2 * radius * size["radius"])) - wrap.tangents[0], 0.0)
    if task.guide == IDLER:  # It may swivel, so it takes the room of a ball.
        put_piece(out[count + 1], centre, centre, radius + PULLEY_WIDTH * cord, LOOSE, pulley["body"])
        return count + 2, lack + crossing
    _lay_rim(out[count + 1 :], centre, wrap, radius, PULLEY_WIDTH * cord, pulley["body"])
    return count + 1 + _CHORDS + _SPOKES, lack + crossing


@inlined
def _lay_rim(
    out: Records[Piece], centre: Vector, wrap: Wrap, radius: float, thickness: float, body: int
) -> None:
    """The chords cut a sheave's circle, and each is thick enough to cover its arc.

    Spokes right across it keep studs out of its disc, and let the axle through.
    """
    sagitta, spoke, turn = radius * (1 - math.cos(math.pi / _CHORDS)), wrap.spokes[0], math.tau / _CHORDS
    for chord in range(_CHORDS):
        start = add_scaled(centre, radius + sagitta / 2, spoke)
        if chord < _SPOKES:
            put_piece(out[_CHORDS + chord], start, add_scaled(centre, -radius, spoke), thickness, AXLE, body)
        spoke = add_scaled(scale(math.cos(turn), spoke), math.sin(turn), cross(wrap.axis, spoke))
        put_piece(
            out[chord],
            start,
            add_scaled(centre, radius + sagitta / 2, spoke),
            thickness + sagitta / 2,
            LOOSE,
            body,
        )
