"""What comes near a place on a link as the robot moves: its other links, its muscles, and the mounts so far."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Indices, Records, zeros
from bathypod.base.vectors import add_scaled, store
from bathypod.design.clearance import LOOSE, Links, Piece, as_obstacles, into_links, into_pieces
from bathypod.design.loads import joint_ranges
from bathypod.design.parts import MusclePart
from bathypod.design.surfaces import added_links
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Frame, body_frames
from bathypod.robot.pulleys import wrap_round
from bathypod.robot.routing import Segment, place_segment

GAP = 1e-3
"""The water that a mount is to leave round it."""
_POSES, _STILL = 256, 2
"""The poses that are tried. The first two are standing and lying, and the rest are anywhere within the stops."""
_HASH = np.sqrt([2, 3, 5, 7, 11, 13, 17])
"""No two rows of whole numbers have the same product with this, so it tells capsules apart."""


class Capsules:
    """One thing, in the root's frame in each pose. Its `ends` are (poses, capsules, 2, 3).

    Its `body` is the innermost that moves it.
    """

    def __init__(self, name: str, body: int, ends: Array, radii: Array) -> None:
        self.name, self.body, self.ends, self.radii = name, body, ends, radii
        points = ends.reshape(len(ends), -1, 3)
        self.low, self.high = points.min(axis=1) - radii.max(), points.max(axis=1) + radii.max()

    def near(self, centres: Array, reach: float) -> Indices:
        """Return the poses in which its box is within reach of a point, given that in each of the first poses."""
        low, high = self.low[: len(centres)], self.high[: len(centres)]
        return np.flatnonzero(((low < centres + reach) & (centres - reach < high)).all(axis=1))


def as_pieces(ends: Array, radii: Array | float, body: int) -> Records[Piece]:
    """Return the capsules with these ends, which stand on a body."""
    pieces = zeros(Piece, len(ends))
    pieces["start"], pieces["end"], pieces["middle"] = ends[:, 0], ends[:, 1], ends.mean(axis=1)
    pieces["reach"] = radii + np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) / 2
    pieces["radius"], pieces["stands_on"], pieces["carrier"] = radii, body, max(body, 0)
    return pieces


def _by_pose(frames: Array) -> Sequence[Records[Frame]]:
    return cast("Sequence[Records[Frame]]", frames)


class Room:
    """A robot in many poses. As in the search for a layout, limbs that are apart meet only standing and lying."""

    def __init__(self, robot: Robot, muscles: Sequence[MusclePart]) -> None:
        skeleton, added, (lower, upper) = robot.skeleton, added_links(robot), joint_ranges(robot)
        own = tuple(shape for shape in skeleton.shapes if shape.link not in added)
        self.links = as_obstacles(replace(skeleton, shapes=own), GAP)
        shares = np.random.default_rng(0).uniform(-0.2, 1.2, (_POSES - _STILL, len(lower))).clip(0, 1)
        poses = [robot.stand, robot.lie, *(lower + shares * (upper - lower))]
        self.frames = np.array([body_frames(skeleton.bodies, pose) for pose in poses], zeros(Frame).dtype)
        self.things: dict[object, Capsules] = {}
        for record, part in zip(robot.muscles.records, muscles, strict=True):
            segments = robot.muscles.routes.segments[record["first_segment"] : record["end_segment"]]
            _lay_strands(
                segments, _by_pose(self.frames), strands := np.zeros((_POSES, 2 * len(segments), 2, 3))
            )
            body = int(min(segments["start_body"].min(), segments["end_body"].min()))
            self.things[part.name] = Capsules(part.name, body, *_dressed(strands, part))

    def put(self, key: object, name: str, body: int, pieces: Records[Piece]) -> None:
        """Add something that is fixed to a body, in place of any that has its key."""
        frames, ends = self.frames[:, body], np.stack([pieces["start"], pieces["end"]], axis=1)
        placed = ends.reshape(-1, 3) @ frames["rotation"].transpose(0, 2, 1) + frames["position"][:, None]
        self.things[key] = Capsules(name, body, placed.reshape(_POSES, -1, 2, 3), pieces["radius"].copy())

    def around(
        self, body: int, at: Array, reach: float, muscles: Sequence[str], hub: float
    ) -> tuple["Nearby", list[object]]:
        """Return all that comes within reach of a point of a body, in that body's frame, and the key of each.

        These muscles are fixed there, so they are left out as far as the `hub` from it, and twice their own radius.
        """
        turns, origins = self.frames["rotation"][:, body], self.frames["position"][:, body]
        centres, found, keys = origins + turns @ at, [np.zeros((0, 7))], []
        for key, thing in self.things.items():
            is_fixed = thing.body == body and not isinstance(key, str)
            count = 1 if is_fixed else _POSES if self.links.in_line[body, thing.body] else _STILL
            if not len(near := thing.near(centres[:count], reach)):
                continue
            offsets = thing.ends[near] - centres[near, None, None]
            poses, which = np.nonzero(_from_origin(offsets) < reach + thing.radii)
            own, radii = offsets[poses, which] @ turns[near[poses]], thing.radii[which]
            if key in muscles:
                own, radii = _beyond(own, radii, hub + 2 * radii)
            rows = np.c_[own.reshape(-1, 6), radii]
            found.append(rows[np.unique((rows / GAP * 4).round() @ _HASH, return_index=True)[1]])
            keys += [key] * len(found[-1])
        rows, frames = np.vstack(found), self.frames.copy()
        frames["rotation"] = turns.transpose(0, 2, 1)[:, None] @ frames["rotation"]
        frames["position"] = (frames["position"] - origins[:, None]) @ turns
        pieces = as_pieces(at + rows[:, :6].reshape(-1, 2, 3), rows[:, 6], LOOSE)
        return Nearby(self.links, _by_pose(frames), pieces), keys + [()] * _POSES


class Nearby(NamedTuple):
    """The obstacles round one place, in the frame of its body: capsules, and then the links in each pose."""

    links: Links
    frames: Sequence[Records[Frame]]
    pieces: Records[Piece]


@kernel
def obstacle(nearby: Nearby, own: Records[Piece], first: int) -> int:
    """Return the number of an obstacle that leaves some pieces under half of the gap, or -1. It starts at `first`."""
    links, frames, others = nearby
    count = len(others) + len(frames)
    for step in range(count):
        index = (first + step) % count
        pose = index - len(others)
        if pose < 0:
            depth = into_pieces(links, own, others[index : index + 1], False)
        else:
            depth = into_links(links, frames[pose], own, pose >= _STILL)
        if depth > GAP / 2:
            return index
    return -1


@kernel
def _lay_strands(segments: Records[Segment], frames: Sequence[Records[Frame]], out: Array) -> None:
    """Write the strand of each segment before its pulley and the one after, which is a point if there is none."""
    for pose in range(len(frames)):
        for index, segment in enumerate(segments):
            course, (before, after) = (
                place_segment(segment, frames[pose]),
                out[pose, 2 * index : 2 * index + 2],
            )
            lengths = course.length, 0.0
            if segment["pulley"]["radius"]:
                wrap = wrap_round(segment["pulley"], frames[pose], course.start, course.end)
                lengths = wrap.tangents if wrap.arc > 0 else lengths
            store(before[0], course.start)
            store(before[1], add_scaled(course.start, lengths[0], course.leaving))
            store(after[0], add_scaled(course.end, -lengths[1], course.arriving))
            store(after[1], course.end)


def _dressed(strands: Array, part: MusclePart) -> tuple[Array, Array]:
    """Return the ends and the radii of a muscle's capsules: the cord along each strand, and the muscle over that."""
    strands = strands[:, np.ptp(strands, axis=2).any(axis=(0, 2))]
    spans = strands[:, :, 1] - strands[:, :, 0]
    lengths = np.linalg.norm(spans, axis=2) + 1e-12
    left = lengths[:, ::-1].cumsum(axis=1)[:, ::-1] - part.tendon_length
    has_muscle = (left > 0).all(axis=0)
    tips = strands[:, :, 0] + (left / lengths).clip(0, 1)[..., None] * spans
    bodies = np.stack([strands[:, :, 0], tips], axis=2)[:, has_muscle]
    radii = [part.tendon_diameter] * len(has_muscle)
    radii += [max(part.swollen_diameter, part.fitting_diameter)] * has_muscle.sum()
    return np.concatenate([strands, bodies], axis=1), np.array(radii) / 2


def _from_origin(ends: Array) -> Array:
    """Return the distance of each straight line from the origin."""
    start, span = ends[..., 0, :], ends[..., 1, :] - ends[..., 0, :]
    share = -np.einsum("...i,...i", start, span) / (np.einsum("...i,...i", span, span) + 1e-30)
    nearest = start + share.clip(0, 1)[..., None] * span
    return np.sqrt(np.einsum("...i,...i", nearest, nearest))


def _beyond(ends: Array, radii: Array, hubs: Array) -> tuple[Array, Array]:
    """Return the parts of capsules whose lines are further from the origin than their `hubs`."""
    start, span = ends[:, 0], ends[:, 1] - ends[:, 0]
    squared = (span**2).sum(axis=1) + 1e-30
    middle = -(start * span).sum(axis=1) / squared
    half = np.sqrt(np.maximum(middle**2 + (hubs**2 - (start**2).sum(axis=1)) / squared, 0.0))
    shares = np.vstack([np.c_[0 * half, middle - half], np.c_[middle + half, 1 + 0 * half]]).clip(0, 1)
    is_left = shares[:, 1] > shares[:, 0]
    parts = np.tile(start, (2, 1))[:, None] + shares[..., None] * np.tile(span, (2, 1))[:, None]
    return parts[is_left], np.tile(radii, 2)[is_left]
