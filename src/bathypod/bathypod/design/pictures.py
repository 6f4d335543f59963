"""A picture of each leg or chain: the whole of it, and then the muscles of each joint by themselves."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from scipy.spatial import ConvexHull

from bathypod.base.records import Array
from bathypod.design.holes import Hole, link_poses
from bathypod.design.parts import MusclePart
from bathypod.design.solids import hole_solids, muscle_solids
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.views.cad.labels import ADVANCE, CAP_HEIGHT, FONT, place_labels, printable
from bathypod.views.cad.outlines import Surface
from bathypod.views.cad.step import Body
from bathypod.views.figure import Figure

_PANEL, _LINE, _SIZE = 4.2, 0.17, 8
"""The side of a panel and the pitch of lines of text, in inches, and the size of that text in points."""
_LETTERS = int(_PANEL * 72 / (_SIZE * CAP_HEIGHT * ADVANCE)) - 4
_MOST_PANELS, _MOST_MUSCLES = 15, 4
"""A picture has at most so many panels of joints, and a panel at most so many muscles."""
_LABEL: dict[str, Any] = {"family": FONT, "size": _SIZE, "ha": "center", "va": "center", "zorder": 6}
_LABEL["bbox"] = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.6}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00")
"""Okabe and Ito's colours, which the colour-blind can tell apart."""


def limb_pictures(
    robot: Robot, muscles: Sequence[MusclePart], holes: Sequence[Hole], surface: Callable[[str], Surface]
) -> Iterator[tuple[str, Figure]]:
    """Yield the name and the picture of each leg or chain. One that has very many muscles takes several."""
    for name, numbers in _limbs(robot).items():
        by_joints = defaultdict(list)
        for number in numbers:
            by_joints[tuple(robot.muscles.crossed[number].tolist())].append(number)
        panels = [
            own[first : first + _MOST_MUSCLES]
            for _, own in sorted(by_joints.items(), key=lambda each: (each[0][-1], -each[0][0]))
            for first in range(0, len(own), _MOST_MUSCLES)
        ]
        for page, first in enumerate(range(0, len(panels), _MOST_PANELS), start=1):
            shown = panels[first : first + _MOST_PANELS]
            order = [number for panel in shown for number in panel]
            colours = {number: _COLOURS[place % len(_COLOURS)] for place, number in enumerate(order)}
            title = f"{name}-{page}" if page > 1 else name
            yield title, _Picture(robot, muscles, holes, surface, colours).figure(title, shown)


def _limbs(robot: Robot) -> dict[str, list[int]]:
    """Give each muscle to the smallest chain or leg that has all its joints, or else to its branch from the root."""
    skeleton, limbs = robot.skeleton, defaultdict(list)
    named = [(name, {*chain.joints.tolist()}) for name, chain in robot.chains.items()]
    named += [(leg.foot, {*leg.joints}) for leg in robot.legs]
    # A chain of several branches, as the default one may be, would be a tangle.
    named = [each for each in named if len({skeleton.joints_to(joint + 1)[0] for joint in each[1]}) == 1]
    named.sort(key=lambda each: len(each[1]))
    for number, crossed in enumerate(robot.muscles.crossed):
        branch = skeleton.joint_names[skeleton.joints_to(crossed[0] + 1)[0]]
        limbs[next((name for name, joints in named if joints >= {*crossed.tolist()}), branch)].append(number)
    return limbs


def _facing(eye: Array) -> Array:
    """Return the view from this side with z up, or with y up if it is from above."""
    eye = eye / np.linalg.norm(eye)
    right = np.cross((0, 0, 1) if abs(eye[2]) < 0.9 else (0, 1, 0), eye)
    right /= np.linalg.norm(right)
    return np.column_stack([right, np.cross(eye, right), eye])


@dataclass
class _Picture:
    """One limb as the robot stands, in the root's frame and in mm."""

    robot: Robot
    muscles: Sequence[MusclePart]
    holes: Sequence[Hole]
    surface: Callable[[str], Surface]
    colours: dict[int, str]
    """The colour of each muscle that it shows."""

    def __post_init__(self) -> None:
        self.poses = link_poses(self.robot)
        self.frames = body_frames(self.robot.skeleton.bodies, self.robot.stand)

    def figure(self, title: str, panels: list[list[int]]) -> Figure:
        captions = [[line for number in panel for line in self._caption(number)] for panel in panels]
        key = "Links are drawn as if of glass. Studs and plates are grey, at the holes of holes.pdf; + marks a joint."
        captions.insert(0, [(line, "") for line in textwrap.wrap(key, _LETTERS)])
        columns = len(captions) if len(captions) < 4 else math.ceil(math.sqrt(len(captions)))
        below = _LINE * (max(map(len, captions)) + 2.5)
        cell = np.array([_PANEL + 0.3, _PANEL + below + 0.4])
        size = cell * (columns, -(-len(captions) // columns))
        figure = Figure(figsize=tuple(size))
        for place, (panel, caption) in enumerate(zip([list(self.colours), *panels], captions, strict=True)):
            left, bottom = cell * (place % columns, -(place // columns) - 1) + (0.15, size[1] + below)
            axes = figure.add_axes((*(left, bottom) / size, *_PANEL / size), xticks=[], yticks=[])
            heading = self._joint_panel(axes, panel) if place else self._whole_panel(axes, title)
            heading = printable(heading)
            font = {"family": FONT, "parse_math": False}
            axes.set_title(heading, font, size=_SIZE * min(1.25, _LETTERS / len(heading)), loc="left")
            for number, (line, colour) in enumerate(caption):
                down = -_LINE * (number + 1.3) / _PANEL
                axes.text(0.04, down, line, font, size=_SIZE, transform=axes.transAxes)
                if colour:
                    axes.plot(0.015, down + 0.01, "s", color=colour, transform=axes.transAxes, clip_on=False)
        return figure

    def _caption(self, number: int) -> list[tuple[str, str]]:
        """Return a muscle's lines, with its colour beside the first."""
        part = self.muscles[number]
        tendon = f"; tendon {1e3 * part.tendon_length:.1f} mm" if part.tendon_length else ""
        stops = sorted(
            (s.number, h.tag, h.link) for h in self.holes for s in h.seats if s.muscle == part.name
        )
        ends = [f"{tag} on {link}" for _, tag, link in (stops[0], stops[-1])]
        between = [tag for _, tag, _ in stops[1:-1]]
        way = " → ".join([ends[0], *(between if len(between) < 9 else ["…"]), ends[1]])
        name = f"{part.type}, cut to {1e3 * part.cut_length:.1f} mm{tendon}"
        lines = [
            line for text in (f"{part.name}:", name, way) for line in textwrap.wrap(printable(text), _LETTERS)
        ]
        return [(line, "" if place else self.colours[number]) for place, line in enumerate(lines)]

    def _joints(self, numbers: list[int]) -> list[int]:
        return sorted({joint for number in numbers for joint in self.robot.muscles.crossed[number].tolist()})

    def _square_on(self, joint: int) -> Array:
        """Return the way to an eye that sees a joint's moment arms in full, from outside the robot or from above."""
        frame = self.frames[joint + 1]
        eye = frame["spin"] if frame["spin"].any() else _facing(frame["slide"])[:, 0]
        return eye * np.sign(eye @ (frame["position"] * (1, 1, 0) + (1e-4, -1e-4, 1)) or 1.0)

    def _whole_panel(self, axes: Axes, title: str) -> str:
        numbers = list(self.colours)
        view = _facing(_facing(self._square_on(self._joints(numbers)[-1])) @ (0.35, 0.25, 1))
        self._draw(axes, numbers, view, is_whole=True)
        return f"{title}, as it stands"

    def _joint_panel(self, axes: Axes, numbers: list[int]) -> str:
        joints = self._joints(numbers)
        self._draw(axes, numbers, _facing(self._square_on(joints[-1])), is_whole=False)
        names = [self.robot.joint_names[joint] for joint in joints]
        return " and ".join(names) if len(names) < 3 else f"{names[0]} to {names[-1]}"

    def _draw(self, axes: Axes, numbers: list[int], view: Array, is_whole: bool) -> None:
        skeleton, joints = self.robot.skeleton, np.array(self._joints(numbers))
        solids: list[Body] = [
            s for n in numbers for s in muscle_solids(self.robot, n, self.muscles[n], self.colours[n])
        ]
        names, tags = {self.muscles[number].name for number in numbers}, {}
        for hole in (hole for hole in self.holes if any(seat.muscle in names for seat in hole.seats)):
            turn, at = self.poses[hole.link]
            solids += [solid.moved(turn, 1e3 * at) for solid in hole_solids(hole)]
            tags[hole.tag] = 1e3 * (at + turn @ hole.mouth) @ view[:, :2]
        hulls = _draw_solids(axes, solids, view)
        pivots = 1e3 * self.frames["position"][joints + 1] @ view[:, :2]
        axes.plot(*pivots.T, "k+", markersize=11, zorder=4)
        bodies = {*(joints + 1), *skeleton.bodies["parent"][joints + 1]}
        edges = {
            name: self._draw_link(axes, name, view)
            for name, link in skeleton.links.items()
            if link.body in bodies
        }
        moving = [
            lines for name, lines in edges.items() if is_whole and skeleton.links[name].body - 1 in joints
        ]
        shown = np.vstack([*hulls, pivots, *(lines.reshape(-1, 2) for lines in moving)])
        side = 1.3 * np.ptp(shown, axis=0).max()
        room = (shown.min(axis=0) + shown.max(axis=0)) / 2 + np.array([[-0.5], [0.5]]) * side
        axes.set(xlim=room[:, 0], ylim=room[:, 1])
        lines = np.concatenate([*edges.values(), *(np.stack([h, np.roll(h, 1, 0)], axis=1) for h in hulls)])
        height = side / _PANEL * _SIZE * CAP_HEIGHT / 72
        inner = room + side * np.array([[0.01, 0.1], [-0.01, -0.01]])  # The key is below.
        if not is_whole:
            leaders = place_labels(np.array([*tags.values()]), [*tags], height, lines, inner)
            for tag, (start, end, (x, y)) in zip(tags, leaders, strict=True):
                axes.plot(*np.transpose([start, end]), "k", linewidth=0.6, zorder=5)
                axes.text(x, y, tag, **_LABEL)
        _draw_key(axes, view, side)

    def _draw_link(self, axes: Axes, link: str, view: Array) -> Array:
        """Draw a link, and return its edges."""
        (turn, at), surface = self.poses[link], self.surface(link)
        faces, edges = (
            1e3 * at @ view[:, :2] + each(turn.T @ view)[..., :2]
            for each in (surface.facing, surface.outline)
        )
        if len(faces):
            path = Path.make_compound_path_from_polys(faces)
            axes.add_artist(PathPatch(path, facecolor="#8895a030", linewidth=0, rasterized=len(faces) > 2000))
            axes.add_collection(LineCollection(list(edges), colors="0.45", linewidths=0.7, zorder=2))
        return edges


def _draw_solids(axes: Axes, solids: list[Body], view: Array) -> list[Array]:
    """Draw them from the furthest to the nearest, and return their outlines."""
    seen = sorted(
        ((lump @ view, solid.colour) for solid in solids for lump in solid.lumps()),
        key=lambda each: each[0][:, 2].mean(),
    )
    hulls = [points[ConvexHull(points[:, :2], qhull_options="QJ").vertices, :2] for points, _ in seen]
    colours = [colour for _, colour in seen]
    axes.add_collection(
        PolyCollection(hulls, facecolors=colours, edgecolors="0.15", linewidths=0.5, alpha=0.85, zorder=3)
    )
    return hulls


def _draw_key(axes: Axes, view: Array, side: float) -> None:
    """Draw the two of the root's axes that are seen most apart, and a bar of a round length."""
    line: dict[str, Any] = {"linewidth": 0.8, "transform": axes.transAxes, "zorder": 5}
    for axis in np.delete(np.arange(3), np.abs(view[:, 2]).argmax()):
        way = view[axis, :2] / np.hypot(*view[axis, :2])
        axes.plot(*(0.09 + np.outer((0, 0.045), way)).T, "k", **line)
        x, y = 0.09 + 0.068 * way
        axes.text(x, y, "xyz"[axis], transform=axes.transAxes, **_LABEL)
    bar = max(step * 10 ** np.floor(np.log10(side / 4 / step)) for step in (1, 2, 5))
    axes.plot((0.94 - bar / side, 0.94), (0.02, 0.02), "k|-", **line)
    axes.text(0.94 - bar / side / 2, 0.045, f"{bar:g} mm", transform=axes.transAxes, **_LABEL)
