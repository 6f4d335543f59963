"""The numbers that a report takes from each of our topics, besides the joints'."""

import math
from collections.abc import Callable, Iterable, Iterator
from enum import Enum

from bathypod.messages.writing import Message


class Quantity(Enum):
    """With its SI unit."""

    ANGLE = "position", "rad or m"
    TARGET = "target", "rad or m"
    RATE = "velocity", "rad/s or m/s"
    EFFORT = "effort", "N m or N"
    OTHER = "other position", "rad or m"
    PLACE = "body", "m"
    SPEED = "speed", "m/s"
    TURN = "yaw rate", "rad/s"
    TILT = "tilt", "rad"
    FOOT_FORCE = "foot force", "N"
    PRESSURE = "pressure", "Pa"
    COMMAND = "pressure command", "Pa"
    AMBIENT = "ambient", "Pa"
    TANK = "tank", "Pa"
    SURFACE = "surface", "m"
    FLOW = "flow", "m/s"
    TENSION = "tension", "N"
    RESERVE = "reserve", "share"
    MARGIN = "monitor margin", "N m/rad"
    MINOR = "minor", "[N m/rad]^k"
    AIR = "air", "normal litres"
    TIP = "tip", "m"
    TIP_FORCE = "tip force", "N"

    def __init__(self, label: str, unit: str) -> None:
        self.label, self.unit = label, unit


Samples = tuple[Quantity, Iterable[tuple[str, float]]]


def _vector(vector: Message) -> Iterable[tuple[str, float]]:
    return ("x", vector.x), ("y", vector.y), ("z", vector.z)


def _odometry(message: Message) -> Iterator[Samples]:
    yield Quantity.PLACE, _vector(message.pose.pose.position)
    yield (
        Quantity.SPEED,
        [("measured", message.twist.twist.linear.x), ("sideways", message.twist.twist.linear.y)],
    )
    yield Quantity.TURN, [("measured", message.twist.twist.angular.z)]


def _cmd_vel(message: Message) -> Iterator[Samples]:
    twist: Message = getattr(message, "twist", message)
    yield (
        Quantity.SPEED,
        [("command", twist.linear.x), *[("sideways command", twist.linear.y)] * bool(twist.linear.y)],
    )
    yield Quantity.TURN, [("command", twist.angular.z)]


def _imu(message: Message) -> Iterator[Samples]:
    q = message.orientation
    x, y, z, w = q.x, q.y, q.z, q.w
    if message.orientation_covariance[0] >= 0 and (x or y or z or w):
        forward, left, up = 2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z
        yield (
            Quantity.TILT,
            [("roll", math.atan2(left, up)), ("pitch", math.atan2(-forward, math.hypot(left, up)))],
        )


def _stability(message: Message) -> Iterator[Samples]:
    for chain in message.chains:
        yield Quantity.MARGIN, [(chain.name, chain.margin)]
        yield (
            Quantity.MINOR,
            [(f"{chain.name} D{k}", minor) for k, minor in enumerate(chain.minors.tolist(), 1)],
        )


def _sea(message: Message) -> Iterator[Samples]:
    yield Quantity.SURFACE, [("height", message.surface)]
    yield Quantity.FLOW, _vector(message.flow)
    yield Quantity.TENSION, [("at the robot", message.tension), ("greatest", message.greatest_tension)]
    yield Quantity.RESERVE, [("sliding", message.sliding_reserve), ("tipping", message.tipping_reserve)]


def _pressures(quantity: Quantity, prefix: str = "") -> Callable[[Message], Iterable[Samples]]:
    return lambda message: [
        (quantity, zip([prefix + name for name in message.names], message.pascals.tolist(), strict=False))
    ]


READERS: dict[str, Callable[[Message], Iterable[Samples]]] = {
    "muscles/pressures": _pressures(Quantity.PRESSURE),
    "bellows/pressures": _pressures(Quantity.PRESSURE, "bellows "),
    "odom": _odometry,
    "imu/data": _imu,
    "stability": _stability,
    "muscles/pressure_commands": _pressures(Quantity.COMMAND),
    "bellows/pressure_commands": _pressures(Quantity.COMMAND, "bellows "),
    "ambient_pressure": lambda message: [(Quantity.AMBIENT, [("pressure", message.fluid_pressure)])],
    "tank_pressure": lambda message: [(Quantity.TANK, [("pressure", message.fluid_pressure)])],
    "velocity": lambda message: [(Quantity.SPEED, [("log", message.twist.linear.x)])],
    "feet/forces": lambda message: [
        (Quantity.FOOT_FORCE, zip(message.names, message.newtons.tolist(), strict=False))
    ],
    "muscles/air": lambda message: [(Quantity.AIR, [("used", message.normal_litres)])],
    "bellows/tip": lambda message: [(Quantity.TIP, _vector(message.pose.pose.position))],
    "bellows/tip_force": lambda message: [(Quantity.TIP_FORCE, _vector(message.wrench.force))],
    "sea": _sea,
    "cmd_vel": _cmd_vel,
}
"""In a bag with no joints, the first of these that it has leads its timeline."""
