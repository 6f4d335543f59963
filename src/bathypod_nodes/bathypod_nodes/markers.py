"""Draws what RViz shows. It neither listens nor draws until one of its topics has a subscriber."""

import time
from functools import cached_property

from geometry_msgs.msg import TransformStamped
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from bathypod.views.markers.picture import LAYERS, Picture
from bathypod.views.markers.pieces import WORLD
from bathypod_nodes.marker_inputs import MarkerInputs
from bathypod_nodes.marker_topic import MarkerTopic
from bathypod_nodes.robot_node import LATCHED, RobotNode

_AUDIENCE_PERIOD = 0.5


class MarkerNode(RobotNode):
    keeps_time = False

    def __init__(self) -> None:
        super().__init__("markers")
        self._period = 1 / self.parameter("rate", 10.0, "Pictures in a second, at most.", (1.0, 60.0))
        self._live = self.parameter("live", False, "Whether values age by the wall clock, and not by stamps.")
        self._has_seabed = self.parameter("has_seabed", True, "Whether odom counts from the file's seabed.")
        layers = {name: self.create_publisher(MarkerArray, f"markers/{name}", 1) for name in LAYERS}
        self._layers = {name: MarkerTopic(publisher, self.frame_prefix) for name, publisher in layers.items()}
        self._description = self.create_publisher(String, "markers/description", LATCHED)
        self._watchable = [*layers.values(), self._description]
        self.advertise("/tf_static")
        self._inputs: MarkerInputs | None = None
        self._standing_on = ""
        self.pace = self._pace

    @cached_property
    def _picture(self) -> Picture:
        picture = Picture(self.robot, self._live, self._has_seabed)
        self._description.publish(String(data=picture.urdf))
        return picture

    def _pace(self) -> tuple[tuple[()], float]:
        now, watched = time.monotonic(), any(topic.get_subscription_count() for topic in self._watchable)
        if self._inputs and watched:
            self._draw(self._inputs.read())
        elif watched:
            self._inputs = MarkerInputs(self, self._picture.latest, self._live)
        elif self._inputs:
            self._inputs.close()
            self._inputs = None
            self._picture.clear()
        return (), now + (self._period if watched else _AUDIENCE_PERIOD)

    def _draw(self, time_went_back: bool) -> None:
        picture = self._picture
        if time_went_back:
            picture.world.reset()
            self._standing_on = ""
            for topic in self._layers.values():
                topic.repeat_soon()
        # RViz's fixed frame is a leaf that moves to another parent, so it never splits the tree.
        if (frame := picture.ground_frame(self.frame_prefix)) != self._standing_on:
            leaf = TransformStamped(header=Header(frame_id=frame), child_frame_id=self.frame_prefix + WORLD)
            self.send([("/tf_static", TFMessage(transforms=[leaf]))])
            self._standing_on = frame
        picture.robot.pose()
        for name, draw in picture.layers.items():
            if self._layers[name].watched:
                self._layers[name].show(draw())
