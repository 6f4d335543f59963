"""Gathers the layers that RViz shows of one robot."""

import math
import textwrap

from bathypod.control.safety.liveness import GATE_SILENCE
from bathypod.loop.control_loop import is_controlled
from bathypod.robot.description import Robot
from bathypod.views.extent import bench_frame, standing_extent
from bathypod.views.markers.chains import BUCKLES, IDLE, NEAR, STABLE, TEXT_HEIGHT
from bathypod.views.markers.latest import Latest
from bathypod.views.markers.looks import drawable_urdf
from bathypod.views.markers.pieces import Label, Piece, as_points
from bathypod.views.markers.robot_layers import RobotLayers
from bathypod.views.markers.world_layers import WorldLayers

LAYERS = ("safety", "muscles", "stability", "bellows", "feet", "path", "seabed", "water")

_STATE_COLOURS = {"active": STABLE, "disarmed": IDLE}
_LINE_LENGTH = 50


class Picture:
    """Draws from the values in `latest`. `layers` has a function for each layer that this robot has."""

    def __init__(self, robot: Robot, live: bool, has_seabed: bool) -> None:
        """The gate repeats itself by the wall clock, so only on a `live` robot can its silence be told."""
        self.latest, self.urdf, self._max_age = (
            Latest(),
            drawable_urdf(robot),
            GATE_SILENCE if live else math.inf,
        )
        self.robot, self.world = RobotLayers(robot, self.latest), WorldLayers(robot, self.latest, has_seabed)
        self._frame, self._extent = bench_frame(robot), standing_extent(robot)
        walks = self._walks = not robot.settings.fixed_base
        layers = (
            (self.safety, is_controlled(robot)),
            (self.robot.muscles, robot.muscles.names),
            (self.robot.stability, robot.muscles.names),
            (self.robot.bellows, robot.settings.bellows),
            (self.robot.feet, walks),
            (self.world.path, walks),
            (self.world.seabed, walks and has_seabed),
            (self.world.water, walks and has_seabed),
        )
        self.layers = {name: draw for name, (draw, exists) in zip(LAYERS, layers, strict=True) if exists}

    def clear(self) -> None:
        self.latest.clear()
        self.world.reset()

    def ground_frame(self, prefix: str) -> str:
        """The frame of a walker's odometry while that comes, and otherwise the robot's own."""
        return (self._walks and self.latest.get("odom", "frame")) or prefix + self._frame

    def safety(self) -> list[Piece]:
        """The gate's state and fault make one label, above those of the chains."""
        state, fault = (self.latest.get("safety/state", key, self._max_age) for key in ("state", "fault"))
        if state is None and self._max_age == math.inf:
            return []
        if state is None:
            lines, colour = ["safety_gate is not heard"], BUCKLES
        else:
            lines = [state, *textwrap.wrap(fault, _LINE_LENGTH)]
            colour = BUCKLES if fault else _STATE_COLOURS.get(state, NEAR)
        extent, height = self._extent, 1.3 * TEXT_HEIGHT * self._extent.size
        place = extent.centre
        place[2] = extent.high[2] + 0.36 * extent.size + height * len(lines) / 2
        return [Label("safety", self._frame, as_points(place), height, colour, "\n".join(lines))]
