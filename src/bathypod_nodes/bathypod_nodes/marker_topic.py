"""Publishes one layer's pieces as a MarkerArray."""

import math
import time
from collections import Counter
from functools import cache

from geometry_msgs.msg import Point, Quaternion, Vector3
from rclpy.publisher import Publisher
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from bathypod.views.markers import pieces
from bathypod.views.markers.pieces import Arrow, Label, Line, Piece, Rod, Surface

_REPEAT_AFTER = 3.0
"""RViz drops its markers when it is reset, and does not ask for them again."""


class MarkerTopic:
    """Each message holds the whole layer and all that has left it, so a slow RViz may skip any.

    A layer that has not changed is only repeated now and then.
    """

    def __init__(self, publisher: Publisher, frame_prefix: str) -> None:
        self._publisher, self._prefix = publisher, frame_prefix
        self._shown: dict[tuple[str, int], tuple[Piece, Marker]] = {}
        self._gone: set[tuple[str, int]] = set()
        self._due, self._audience = 0.0, 0

    @property
    def watched(self) -> bool:
        audience = self._publisher.get_subscription_count()
        if audience > self._audience:
            self.repeat_soon()
        self._audience = audience
        return bool(audience)

    def repeat_soon(self) -> None:
        """It does not repeat at once, since RViz may not yet be ready."""
        self._due = min(self._due, time.monotonic() + 0.3)

    def show(self, layer: list[Piece]) -> None:
        counts: Counter[str] = Counter()
        shown, changed = {}, False
        for piece in layer:
            key = piece.name, counts[piece.name]
            counts[piece.name] += 1
            old = self._shown.get(key)
            if old is None or (old[0] is not piece and old[0] != piece):
                marker = old[1] if old and type(old[0]) is type(piece) else Marker(ns=key[0], id=key[1])
                old, changed = (piece, _fill(marker, piece, self._prefix)), True
            shown[key] = old
        gone = self._shown.keys() - shown
        self._shown, self._gone = shown, (self._gone | gone) - shown.keys()
        if changed or gone or time.monotonic() >= self._due:
            deletions = [Marker(ns=name, id=number, action=Marker.DELETE) for name, number in self._gone]
            self._publisher.publish(
                MarkerArray(markers=[*deletions, *(marker for _, marker in shown.values())])
            )
            self._due = time.monotonic() + _REPEAT_AFTER


def _fill(marker: Marker, piece: Piece, prefix: str) -> Marker:
    """With no stamp and locked to its frame, it follows the newest transform on any clock."""
    marker.header.frame_id, marker.frame_locked = prefix + piece.frame, True
    marker.color, size = _colour(piece.colour), piece.size
    if isinstance(piece, Rod):
        start, end = piece.points
        marker.type = Marker.CYLINDER
        marker.pose.position = _point(tuple((a + b) / 2 for a, b in zip(start, end, strict=True)))
        marker.pose.orientation = _turn_z_along(*(b - a for a, b in zip(start, end, strict=True)))
        marker.scale = Vector3(x=size, y=size, z=max(math.dist(start, end), 1e-6))
    elif isinstance(piece, Label):
        marker.type, marker.text = Marker.TEXT_VIEW_FACING, piece.text
        marker.pose.position = _point(*piece.points)
        marker.scale = Vector3(x=0.4 * size, z=size)  # RViz takes x for the width of a space.
    elif isinstance(piece, Arrow):
        marker.type, marker.points = Marker.ARROW, list(map(_point, piece.points))
        marker.scale = Vector3(x=size, y=2.5 * size, z=min(4 * size, math.dist(*piece.points) / 2))
    elif isinstance(piece, Line):
        marker.type, marker.points = Marker.LINE_STRIP, list(map(_point, piece.points))
        marker.scale = Vector3(x=size)
    elif isinstance(piece, Surface):  # Its triangles share most of their corners.
        marker.type, marker.points = Marker.TRIANGLE_LIST, list(map(cache(_point), piece.points))
        marker.scale, marker.colors = Vector3(x=1.0, y=1.0, z=1.0), list(map(cache(_colour), piece.colours))
    return marker


def _point(point: pieces.Point) -> Point:
    return Point(x=point[0], y=point[1], z=point[2])


def _colour(colour: pieces.Colour) -> ColorRGBA:
    return ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0)


def _turn_z_along(x: float, y: float, z: float) -> Quaternion:
    """It turns either way along it, as a cylinder's ends are alike."""
    sign = math.copysign(1.0, z)
    w = math.hypot(x, y, z) + abs(z) or 1.0
    size = math.hypot(x, y, w)
    return Quaternion(x=-sign * y / size, y=sign * x / size, z=0.0, w=w / size)
