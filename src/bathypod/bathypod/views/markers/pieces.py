"""Markers are made of these few shapes. Points are in the frame of a link, or of the odometry."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.records import Array
from bathypod.robot.kinematics import body_frames
from bathypod.robot.skeleton import Skeleton
from bathypod.views.rods import Rods

WORLD = "view"
"""RViz stands on this frame: the odometry's where there is one, and else the robot's root link."""
WHITE = (1.0, 1.0, 1.0)

Colour = tuple[float, ...]
Point = tuple[float, ...]


@dataclass(frozen=True)
class Piece:
    """One marker is drawn from this. Pieces of one `name` share a namespace in RViz."""

    name: str
    frame: str
    points: tuple[Point, ...]
    size: float
    """This is its thickness, or a text's height."""
    colour: Colour


class Rod(Piece):
    """A rod is a cylinder between two points."""


class Arrow(Piece):
    """An arrow goes from the first point to the second."""


class Line(Piece):
    """A line goes through all its points."""


@dataclass(frozen=True)
class Label(Piece):
    """A label is a text at one point, which faces the camera."""

    text: str


@dataclass(frozen=True)
class Surface(Piece):
    """Each three points are a triangle."""

    colours: tuple[Colour, ...]
    """Each point has one."""


def as_points(rows: Array) -> tuple[Point, ...]:
    return tuple(map(tuple, np.atleast_2d(rows).tolist()))


def rod_pieces(rods: Rods, frames: list[str] | str) -> list[Piece]:
    """`frames` has one for each rod, or one for all."""
    frames = [frames] * len(rods.names) if isinstance(frames, str) else frames
    rows = zip(rods.names, frames, rods.ends, rods.radii.tolist(), as_points(rods.colours), strict=True)
    return [
        Rod(name, frame, as_points(ends), 2 * radius, colour) for name, frame, ends, radius, colour in rows
    ]


class PosedRobot:
    """Places a robot at the measured angles, and pins what is drawn to its links.

    RViz moves a link with each transform, far more often than markers come, and what is pinned goes with it.
    """

    def __init__(self, skeleton: Skeleton, measured: Array, fallback: Array) -> None:
        self._has_frames = bool(np.isfinite(measured).all())
        self._links = {link.body: (name, link) for name, link in reversed(list(skeleton.links.items()))}
        self.angles = np.where(np.isfinite(measured), measured, fallback)
        self.frames = body_frames(skeleton.bodies, self.angles)

    def pin(self, body: int, points: Array) -> tuple[str, Array]:
        """A link of a body, and points of the root's frame in that link's.

        TF lacks the links beyond a joint that is not measured, so then all is pinned to the root.
        """
        name, link = self._links[body if self._has_frames else 0]
        frame = self.frames[link.body]
        return name, ((points - frame["position"]) @ frame["rotation"] - link.position) @ link.rotation
