"""Draws the marker node's layers from its inputs, and gives RViz a frame to stand on."""

from typing import TYPE_CHECKING

from geometry_msgs.msg import TransformStamped
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage

from bathypod.loop.control_loop import is_controlled
from bathypod.views.extent import bench_frame
from bathypod.views.markers.latest import Latest
from bathypod.views.markers.looks import drawable_urdf
from bathypod.views.markers.pieces import WORLD
from bathypod.views.markers.robot_layers import RobotLayers
from bathypod.views.markers.safety import SafetyLayer
from bathypod.views.markers.world_layers import WorldLayers
from bathypod_nodes.marker_inputs import MarkerInputs
from bathypod_nodes.marker_topic import MarkerTopic

if TYPE_CHECKING:
    from bathypod_nodes.markers import MarkerNode


class MarkerPainter:
    def __init__(self, node: "MarkerNode") -> None:
        robot, self._node, self._latest = node.robot, node, Latest()
        self._robot, self._world = (
            RobotLayers(robot, self._latest),
            WorldLayers(robot, self._latest, node.has_seabed),
        )
        walks = not robot.settings.fixed_base
        layers = (
            ("safety", SafetyLayer(robot, self._latest, node.live).pieces, is_controlled(robot)),
            ("muscles", self._robot.muscles, robot.muscles.names),
            ("stability", self._robot.stability, robot.muscles.names),
            ("bellows", self._robot.bellows, robot.settings.bellows),
            ("feet", self._robot.feet, walks),
            ("path", self._world.path, walks),
            ("seabed", self._world.seabed, walks and node.has_seabed),
            ("water", self._world.water, walks and node.has_seabed),
        )
        self._layers = [
            (MarkerTopic(node.layers[name], node.frame_prefix), draw)
            for name, draw, exists in layers
            if exists
        ]
        self._bench, self._standing_on = node.frame_prefix + bench_frame(robot), ""
        self._follows_odom = walks
        node.description.publish(String(data=drawable_urdf(robot)))

    def start(self) -> None:
        self._inputs = MarkerInputs(self._node, self._latest, self._node.live)

    def stop(self) -> None:
        self._inputs.close()
        self._latest.clear()
        self._world.reset()

    def draw(self) -> None:
        if self._inputs.read():
            self._world.reset()
            self._standing_on = ""
            for topic, _ in self._layers:
                topic.repeat_soon()
        odometry = self._latest.get("odom", "frame") if self._follows_odom else None
        self._stand_on(odometry or self._bench)
        self._robot.pose()
        for topic, draw in self._layers:
            if topic.watched:
                topic.show(draw())

    def _stand_on(self, frame: str) -> None:
        """RViz's fixed frame is a leaf that moves to another parent, so it never splits the tree."""
        if frame != self._standing_on:
            self._standing_on = frame
            leaf = TransformStamped(
                header=Header(frame_id=frame), child_frame_id=self._node.frame_prefix + WORLD
            )
            self._node.static_frames.publish(TFMessage(transforms=[leaf]))
