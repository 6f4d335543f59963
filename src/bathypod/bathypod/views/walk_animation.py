"""An animation of a walk's last seconds, from a camera that follows the robot."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bathypod.loop.trace import Series
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.signals import CONTROL_PERIOD
from bathypod.sim.fluid import current_at
from bathypod.sim.seabed import seabed_bumps, seabed_heights
from bathypod.sim.state import world_record
from bathypod.vectors import Array, quaternion_rotation
from bathypod.views.camera import Camera
from bathypod.views.solids import grid_quads, hull_quads

FRAME_COUNT = 100
_TICKS_PER_FRAME = 5
_BODY, _LIMB, _SAND = np.array([[0.98, 0.75, 0.16], [0.72, 0.76, 0.80], [0.80, 0.76, 0.62]])


def save_animation(
    robot: Robot, series: Series, path: Path, on_frame: Callable[[int], None] = lambda _: None
) -> None:
    """A GIF that plays at the speed of the walk."""
    figure = Figure(figsize=(6.4, 4.0), facecolor="#1d5875")
    axes = figure.add_axes((0, 0, 1, 1))
    stage = _Stage(robot)
    writer = PillowWriter(fps=round(1 / (_TICKS_PER_FRAME * CONTROL_PERIOD)))
    with writer.saving(figure, path, dpi=90):
        for count, row in enumerate(range(len(series.time))[::_TICKS_PER_FRAME][-FRAME_COUNT:]):
            stage.draw(axes, series, row)
            writer.grab_frame()
            on_frame(count)


class _Stage:
    def __init__(self, robot: Robot) -> None:
        self._robot, self._camera = robot, Camera()
        self._world = world_record(robot, seabed_bumps(robot.settings.seabed))[0]
        hulls = robot.hulls[~robot.hulls["soft"]]
        surfaces = [hull_quads(hull) for hull in hulls]
        self._quads = np.concatenate(surfaces)
        self._bodies = np.repeat(hulls["body"], [len(surface) for surface in surfaces])
        standing = self._posed(robot.stand, np.eye(3)).reshape(-1, 3)
        self._size = float(np.linalg.norm(np.ptp(standing, axis=0)))
        self._height = -float(standing[:, 2].min())

    def draw(self, axes: Axes, series: Series, row: int) -> None:
        position = series.position[row]
        for artist in [*axes.collections, *axes.texts]:
            artist.remove()
        self._draw_seabed(axes, position)
        self._draw_current(axes, position)
        quads = position + self._posed(
            series.angles[row], np.array(quaternion_rotation(*series.orientation[row]))
        )
        self._camera.draw(axes, quads, np.array([_BODY, _LIMB])[np.sign(self._bodies)])
        x, y, _ = self._camera.project(np.r_[position[:2], self._ground(position) + self._height / 2])
        axes.set(
            xlim=(x - 0.8 * self._size, x + 0.8 * self._size), ylim=(y - self._size / 2, y + self._size / 2)
        )
        axes.set_axis_off()
        axes.text(0.02, 0.94, f"{series.time[row]:.1f} s", color="white", transform=axes.transAxes)

    def _posed(self, angles: Array, rotation: Array) -> Array:
        frames = body_frames(self._robot.skeleton.bodies, angles, rotation)[self._bodies]
        return frames["position"][:, None] + np.einsum("nij,nkj->nki", frames["rotation"], self._quads)

    def _ground(self, position: Array) -> float:
        return float(self._world["gradient"] * position[0])

    def _draw_seabed(self, axes: Axes, position: Array) -> None:
        """Chequered, so that the robot is seen to move."""
        cell = self._size / 12
        i, j = np.meshgrid(*(round(at / cell) + np.arange(-16, 17) for at in position[:2]), indexing="ij")
        heights = seabed_heights(self._robot.settings.seabed, i * cell, j * cell)
        dark = ((i // 2 + j // 2) % 2)[:-1, :-1].reshape(-1, 1)
        self._camera.draw(
            axes, grid_quads(np.dstack([i * cell, j * cell, heights])), _SAND * (1 - 0.07 * dark)
        )

    def _draw_current(self, axes: Axes, position: Array) -> None:
        """Arrows as long as the water moves in two seconds, at several heights behind the robot."""
        if not self._world["current"].any():
            return
        foot = position[:2] + self._size * np.array([-0.7, 0.0])
        points = np.array(
            [[*foot, self._ground(foot) + share * self._height] for share in np.linspace(0.1, 1.1, 6)]
        )
        flow = 2 * np.array([current_at(self._world, tuple(point)) for point in points])
        starts, arrows = self._camera.project(points).T[:2], self._camera.project(flow).T[:2]
        axes.quiver(*starts, *arrows, color="#35c8f0", angles="xy", scale_units="xy", scale=1, width=0.004)
