"""What RViz shows. It neither listens nor draws until one of its topics has a subscriber."""

from typing import TYPE_CHECKING

from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from bathypod_nodes.robot_node import LATCHED, STEADY_CLOCK, RobotNode, run

if TYPE_CHECKING:
    from bathypod_nodes.marker_painter import MarkerPainter

LAYERS = ("safety", "muscles", "stability", "bellows", "feet", "path", "seabed", "water")
_AUDIENCE_PERIOD = 0.5


class MarkerNode(RobotNode):
    keeps_time = False

    def __init__(self) -> None:
        super().__init__("markers")
        rate = self.parameter("rate", 10.0, "Pictures in a second, at most.", (1.0, 60.0))
        self.live = self.parameter("live", False, "Whether values age by the wall clock, and not by stamps.")
        self.has_seabed = self.parameter("has_seabed", True, "Whether odom counts from the file's seabed.")
        self.layers = {name: self.create_publisher(MarkerArray, f"markers/{name}", 1) for name in LAYERS}
        self.description = self.create_publisher(String, "markers/description", LATCHED)
        self.static_frames = self.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._painter: MarkerPainter | None = None
        self._drawing = self.create_timer(1 / rate, self._draw, clock=STEADY_CLOCK, autostart=False)
        self.create_timer(_AUDIENCE_PERIOD, self._follow_audience, clock=STEADY_CLOCK)

    def _follow_audience(self) -> None:
        watched = any(topic.get_subscription_count() for topic in (*self.layers.values(), self.description))
        if watched and self._drawing.is_canceled():
            from bathypod_nodes.marker_painter import MarkerPainter  # A run that nobody watches skips this.

            self._painter = self._painter or MarkerPainter(self)
            self._painter.start()
            self._drawing.reset()
        elif self._painter and not watched and not self._drawing.is_canceled():
            self._drawing.cancel()
            self._painter.stop()

    def _draw(self) -> None:
        if self._painter:
            self._painter.draw()


def main() -> None:
    run(MarkerNode)
