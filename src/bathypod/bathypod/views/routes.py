"""Draws a muscle's path on a flat figure, with its tendon and its pulleys."""

import numpy as np
from matplotlib.axes import Axes
from scipy.linalg import null_space

from bathypod.base.records import Array, Records
from bathypod.muscle.laws import Muscle
from bathypod.robot.kinematics import Frame
from bathypod.robot.pulleys import ARC_POINTS
from bathypod.robot.routing import Routes, cut_line, path_points, placed_pulleys

_TURN = np.linspace(0, 2 * np.pi, 49)


def draw_route(
    axes: Axes,
    muscle: Muscle,
    routes: Routes,
    frames: Records[Frame],
    plane: Array,
    colour: str,
    width: float,
    layer: int = 2,
) -> None:
    """Draw it through the two columns of `plane`. The muscle has this `width`, and its tendon is thinner."""
    line, own = (
        path_points(muscle, routes, frames),
        routes.segments[muscle["first_segment"] : muscle["end_segment"]],
    )
    holds = np.r_[0, np.where(own["pulley"]["radius"] > 0, ARC_POINTS + 1, 1).cumsum()]
    axes.plot(
        *(line @ plane).T, ".-", markevery=holds.tolist(), color=colour, linewidth=width / 3, zorder=layer
    )
    axes.plot(
        *(cut_line(line, muscle["tendon_length"]) @ plane).T, color=colour, linewidth=width, zorder=layer
    )
    for pulley in placed_pulleys(routes._replace(segments=own), frames):
        rim = pulley["radius"] * np.c_[np.cos(_TURN), np.sin(_TURN)] @ null_space([pulley["axis"]]).T
        axes.fill(
            *((pulley["centre"] + rim) @ plane).T, facecolor="0.85", edgecolor="0.5", alpha=0.6, zorder=1
        )
