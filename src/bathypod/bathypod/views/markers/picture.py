"""Gathers what RViz shows of one robot: its layers of markers, and a URDF that RViz can draw."""

import copy
import math
import os
import textwrap
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from bathypod.base.errors import InputError
from bathypod.control.safety.liveness import GATE_SILENCE
from bathypod.loop.control_loop import is_controlled
from bathypod.robot.description import Robot, urdf_path
from bathypod.robot.urdf.packages import find_resource
from bathypod.views.extent import bench_frame, standing_extent
from bathypod.views.markers.latest import Latest
from bathypod.views.markers.pieces import Label, Piece, as_points
from bathypod.views.markers.robot_layers import BUCKLES, IDLE, NEAR, STABLE, TEXT_HEIGHT, RobotLayers
from bathypod.views.markers.world_layers import WorldLayers

LAYERS = ("safety", "muscles", "stability", "bellows", "feet", "path", "seabed", "water")

_STATE_COLOURS = {"active": STABLE, "disarmed": IDLE}
_LINE_LENGTH = 50


class Picture:
    """Draws from the values in `latest`. `layers` has a function for each layer that this robot has."""

    def __init__(self, robot: Robot, live: bool, has_seabed: bool) -> None:
        """The gate repeats itself by the wall clock, so only on a `live` robot can its silence be told."""
        self.latest, self.urdf = Latest(), drawable_urdf(robot)
        self._max_age = GATE_SILENCE if live else math.inf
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


def drawable_urdf(robot: Robot) -> str:
    """RViz finds a mesh only in an installed package or by its full address, and draws only `<visual>`.

    So meshes are named as it needs, and a link whose looks are missing is drawn as its collision shapes.
    """
    tree, settings = ElementTree.fromstring(robot.skeleton.urdf), robot.settings
    folder = (urdf_path(settings) if settings.urdf else settings.source).parent
    has_looks = tree.find("link/visual") is not None
    for link in tree.findall("link"):
        missing = [part for part in link if not all(_address(mesh, folder) for mesh in part.iter("mesh"))]
        link[:] = [part for part in link if part not in missing]
        if missing or not has_looks:
            link.extend(map(_as_visual, link.findall("collision")))
    for visual in tree.findall("link/visual"):
        if visual.find("material") is None and visual.find("geometry/mesh") is None:  # It would be pure red.
            SubElement(SubElement(visual, "material", name="unpainted"), "color", rgba="0.72 0.76 0.8 1")
    return ElementTree.tostring(tree, "unicode")


def _address(mesh: Element, folder: Path) -> bool:
    """Says whether it was found. An installed package's name is kept, as it also holds on another machine."""
    name = mesh.get("filename", "")
    try:
        path = find_resource(name, folder).resolve()
    except InputError:
        return False
    address, prefixes = urlsplit(name), os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    installed = (Path(prefix, "share", address.netloc + address.path) for prefix in prefixes)
    if address.scheme != "package" or not any(file.is_file() for file in installed):
        mesh.set("filename", f"file://{path}")
    return True


def _as_visual(collision: Element) -> Element:
    visual = Element("visual")
    visual.extend(copy.deepcopy(part) for part in collision if part.tag in ("origin", "geometry"))
    return visual
