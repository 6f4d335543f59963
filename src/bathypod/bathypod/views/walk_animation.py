"""An animation of a walk's last seconds, from a camera that follows the robot."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from PIL import Image

from bathypod.base.errors import ComputationError
from bathypod.base.files import whole_file
from bathypod.base.records import Array, Records
from bathypod.base.results import Progress
from bathypod.base.vectors import quaternion_rotation
from bathypod.bellows.actuator import Actuator
from bathypod.bellows.solver import CONTROL_TOLERANCE, solve
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Frame, body_frames
from bathypod.sea.model import seabed_heights
from bathypod.sim.series import Series
from bathypod.views.extent import probe_mount, standing_extent
from bathypod.views.rods import Rods, bellows_rods, muscle_rods, muscle_scale
from bathypod.views.scenery import CURRENT, SAND, TETHER, Scenery
from bathypod.views.solids import grid_quads, hull_quads, rod_quads

_LIGHT = np.array([0.3, -0.5, 0.81])


class Camera:
    def __init__(self, azimuth: float = -1.05, elevation: float = 0.33) -> None:
        towards = np.r_[
            np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)
        ]
        right = np.array([-np.sin(azimuth), np.cos(azimuth), 0.0])
        self._axes = np.array([right, np.cross(towards, right), towards])

    def project(self, points: Array) -> Array:
        """Right, up and towards the viewer."""
        return points @ self._axes.T

    def draw(self, axes: Axes, quads: Array, colours: Array) -> None:
        """Add the quadrilaterals that face the viewer, each with its RGB colour."""
        normals = np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        seen = self.project(quads)
        order = np.argsort(seen[:, :, 2].mean(axis=1))
        order = order[self.project(normals)[order, 2] > 0]
        shaded = colours[order] * (0.62 + 0.38 * normals[order] @ _LIGHT)[:, None]
        axes.add_collection(
            PolyCollection(list(seen[order, :, :2]), facecolors=shaded, edgecolors=shaded, linewidths=0.3),
            autolim=False,
        )


FRAME_COUNT = 100
_TICKS_PER_FRAME = 5
_BODY, _LIMB = np.array([[0.98, 0.75, 0.16], [0.72, 0.76, 0.80]])


def save_animation(robot: Robot, series: Series, path: Path, progress: Progress = lambda _: None) -> None:
    """A GIF that plays at the speed of the walk."""
    figure = Figure(figsize=(6.4, 4.0), dpi=90, facecolor="#1d5875")
    axes = figure.add_axes((0, 0, 1, 1))
    stage, settings = _Stage(robot), robot.settings
    has_section = settings.water.waves.height or settings.tether or settings.site
    inset = figure.add_axes((0.02, 0.66, 0.34, 0.25)) if has_section else None
    if robot.muscles.names:
        _draw_legend(figure, robot)
    canvas, pictures = FigureCanvasAgg(figure), []
    rows = range(len(series.rows))[::_TICKS_PER_FRAME][-FRAME_COUNT:]
    for count, row in enumerate(rows):
        stage.draw(axes, series, row)
        if inset:
            stage.draw_section(inset, series, row)
        pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
        picture = Image.frombytes("RGBA", size, pixels).convert("RGB")
        pictures.append(
            picture.quantize(method=Image.Quantize.FASTOCTREE)
        )  # The default takes ten times as long.
        progress((count + 1) / len(rows))
    milliseconds = round(1e3 * _TICKS_PER_FRAME * CONTROL_PERIOD)
    with whole_file(path) as draft:
        pictures[0].save(draft, save_all=True, append_images=pictures[1:], duration=milliseconds, loop=0)


def _draw_legend(figure: Figure, robot: Robot) -> None:
    scale = muscle_scale(robot.muscles)
    bar = figure.add_axes((0.76, 0.945, 0.13, 0.025))
    bar.imshow(scale.colours(np.linspace(scale.low, scale.high, 24))[None], aspect="auto")
    bar.set_axis_off()
    for x, side, text in zip((0.75, 0.9), ("right", "left"), scale.labels, strict=True):
        figure.text(x, 0.94, text, color="white", ha=side)


class _Stage:
    def __init__(self, robot: Robot) -> None:
        self._robot, self._camera, self._scenery = robot, Camera(), Scenery(robot)
        hulls, extent = robot.hulls[~robot.hulls["soft"]], standing_extent(robot)
        surfaces = [hull_quads(hull) for hull in hulls]
        self._quads = np.concatenate(surfaces)
        self._bodies = np.repeat(hulls["body"], [len(surface) for surface in surfaces])
        self._size, self._height, self._middle = extent.size, -float(extent.low[2]), extent.centre
        if bellows := robot.settings.bellows:
            self._actuator, self._mount = Actuator.from_settings(bellows), probe_mount(robot, bellows)

    def draw(self, axes: Axes, series: Series, row: int) -> None:
        position, pressures = series.columns("x", "y", "z")[row], series.group("pressure")[row]
        rotation = np.array(quaternion_rotation(*series.columns("qx", "qy", "qz", "qw")[row]))
        for artist in [*axes.collections, *axes.texts, *axes.lines]:
            artist.remove()
        self._draw_scenery(axes, position, series["time"][row])
        frames = body_frames(self._robot.skeleton.bodies, series.group("angle")[row], rotation)
        parts = [self._links(frames)]
        if self._robot.muscles.names:
            parts.append(
                _surface(
                    muscle_rods(self._robot.muscles, frames, pressures[: len(self._robot.muscles.pressures)]),
                    4,
                )
            )
        if self._robot.settings.bellows:
            parts += self._probe(frames, pressures[-3:])
        quads, colours = map(np.concatenate, zip(*parts, strict=True))
        self._camera.draw(axes, position + quads, colours)

        tether = self._camera.project(series.group("tether")[row].reshape(-1, 3))
        axes.plot(*tether.T[:2], color=TETHER, linewidth=2, scalex=False, scaley=False)

        middle = position + rotation @ self._middle
        x, y, _ = self._camera.project(
            np.r_[middle[:2], self._scenery.mean_height(middle) + self._height / 2]
        )
        half = 0.45 * self._size
        axes.set(xlim=(x - 1.6 * half, x + 1.6 * half), ylim=(y - half, y + half))
        axes.set_axis_off()
        axes.text(0.02, 0.94, f"{series['time'][row]:.1f} s", color="white", transform=axes.transAxes)

    def draw_section(self, axes: Axes, series: Series, row: int) -> None:
        """The whole depth from the side, along x, since the surface is out of the camera's sight."""
        place, depth = series.columns("x", "y", "z")[row], self._robot.settings.start_depth
        tether = series.group("tether").reshape(len(series.rows), -1, 3)
        seen = np.r_[series["x"], tether[..., 0].ravel()]
        along = np.linspace(seen.min() - 1.5 * depth - self._size, seen.max() + 1.5 * depth + self._size, 60)
        ground = seabed_heights(self._scenery.sea, along, 0 * along + place[1])
        surface = self._scenery.surface(np.c_[along, 0 * along + place[1]], series["time"][row])[:, 2]
        axes.clear()
        axes.fill_between(along, ground, surface, color="#2f7fa5", linewidth=0)
        axes.fill_between(along, ground.min() - depth, ground, color=tuple(SAND), linewidth=0)
        axes.plot(*tether[row].T[::2], color=TETHER, linewidth=1)
        axes.plot(place[0], place[2], "s", color=tuple(_BODY), markersize=4)
        top = self._robot.settings.water.depth + self._robot.settings.water.waves.height + 0.1 * depth
        axes.set(xlim=along[[0, -1]], ylim=(ground.min() - 0.1 * depth - 0.01, top), xticks=[], yticks=[])
        axes.set_facecolor("#d8ecf5")

    def _links(self, frames: Records[Frame]) -> tuple[Array, Array]:
        own = frames[self._bodies]
        quads = own["position"][:, None] + self._quads @ own["rotation"].transpose(0, 2, 1)
        return quads, np.array([_BODY, _LIMB])[np.sign(self._bodies)]

    def _probe(self, frames: Records[Frame], pressures: Array) -> list[tuple[Array, Array]]:
        frame = frames[self._mount.body]
        rotation = frame["rotation"] @ self._mount.rotation
        try:
            shape = solve(self._actuator, pressures, down=-rotation[2], tolerance=CONTROL_TOLERANCE)
        except ComputationError:
            return []
        origin = frame["position"] + frame["rotation"] @ self._mount.position
        return [_surface(bellows_rods(shape, 3).moved(rotation, origin), 1, closed=True)]

    def _draw_scenery(self, axes: Axes, position: Array, time: float) -> None:
        grid, brightness = self._scenery.seabed(position, self._size / 12, reach=16, square=2)
        self._camera.draw(axes, grid_quads(grid), SAND * brightness.reshape(-1, 1))
        arrows = self._scenery.current(position[:2] - (0.6 * self._size, 0.0), self._height, time)
        if len(arrows):
            tails, heads = self._camera.project(arrows).T[:2].swapaxes(0, 1)
            axes.quiver(
                *tails, *(heads - tails), color=CURRENT, angles="xy", scale_units="xy", scale=1, width=0.004
            )


def _surface(rods: Rods, lengths: int, closed: bool = False) -> tuple[Array, Array]:
    """Quadrilaterals, and a colour for each."""
    quads = rod_quads(rods.ends, rods.radii, lengths, closed)
    return quads.reshape(-1, 4, 3), rods.colours.repeat(quads.shape[1], axis=0)
