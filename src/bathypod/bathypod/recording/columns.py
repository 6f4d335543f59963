"""Says which numbers go in which columns of a `Series`, for the topics that no sensor declares."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from bathypod.messages.topics import COMMANDS, SENSORS_ON
from bathypod.messages.writing import Message

LARGEST = 1e150
"""Drivers mark a missing value with NaN, infinity or the largest float."""
Cells = tuple[str, Sequence[str], Sequence[float]]
"""A column's name with {} in it, what stands there for each value, and the values."""


_FIELDS = {
    "odom/truth": {
        "pose.pose.position": "{}",
        "pose.pose.orientation": "odom.q{}",
        "twist.twist.linear": "odom.v{}",
        "twist.twist.angular": "odom.w{}",
    },
    "odom/estimate": {"pose.pose.position": "odometry.{}"},
    "bellows/tip": {"pose.pose.position": "tip.{}"},
    "bellows/tip_force": {"wrench.force": "tip_force.{}"},
    "sea": {
        "surface": "sea.surface",
        "flow": "sea.v{}",
        "sliding_reserve": "reserve.sliding",
        "tipping_reserve": "reserve.tipping",
        "tension": "tension.robot",
        "greatest_tension": "tension.greatest",
    },
    "cmd_vel": {"linear": "command.v{}", "angular": "command.w{}"},
}
"""By topic and by the path of a number or a vector in its messages, this has the column."""
_LEADERS = "muscles/pressures", "bellows/pressures", "odom", "imu/data", "stability"
TOPICS = [*_LEADERS, *(topic for topic in SENSORS_ON if topic != "joint_states"), *COMMANDS[1:], *_FIELDS]
"""These are measured, besides the joints. In a bag with no joints, the first that it has leads its timeline."""


def cells_of(topic: str, message: Message) -> Iterator[Cells]:
    """Yield the numbers in a message on one of our topics."""
    if topic == "cmd_vel":
        message = getattr(message, "twist", message)  # It may be stamped.
    for path, column in _FIELDS.get(topic, {}).items():
        value = attrgetter(path)(message)
        axes = [axis for axis in "xyzw" if hasattr(value, axis)]
        yield column, axes or [""], [getattr(value, axis) for axis in axes] or [value]
    if topic in COMMANDS[1:]:
        yield "pressure_command.{}", message.names, message.pascals
    if topic == "safety/state":
        yield "gate.active", [""], [message.state == "active"]
    for chain in message.chains if topic == "stability" else ():
        yield "monitor_margin.{}", [chain.name], [chain.margin]
        yield "minor.{}", [f"{chain.name} D{order + 1}" for order in range(len(chain.minors))], chain.minors
    if topic == "sea":
        names = [f"{axis}{index}" for index in range(len(message.tether)) for axis in "xyz"]
        yield "tether.{}", names, [value for point in message.tether for value in (point.x, point.y, point.z)]
