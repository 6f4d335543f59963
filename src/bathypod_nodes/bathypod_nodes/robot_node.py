"""What every node shares: the robot's file, its parameters, its topics, its timers and its diagnostics."""

import math
import shlex
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from itertools import zip_longest
from typing import Any, TypeVar

from builtin_interfaces.msg import Time
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rosidl_runtime_py.utilities import get_message

from bathypod.base.errors import BathypodError, InputError
from bathypod.control.monitor import Level
from bathypod.control.safety.bag_screen import BagScreen
from bathypod.messages.imu import ImuMounts
from bathypod.messages.topics import (
    COMMANDS,
    FINDINGS,
    HARDWARE,
    ODOMETRY,
    OTHER_TYPES,
    PACKAGES,
    TYPES,
    UNRECORDED,
    USER_ORDERS,
    full_name,
    hidden,
    is_latched,
    present,
)
from bathypod.messages.writing import Outbox, Writer
from bathypod.robot.description import build_robot
from bathypod.settings.bundled import DEFAULT_ROBOT
from bathypod.settings.model import Settings, load_settings
from bathypod.settings.parameters import changed_parameters
from bathypod_nodes.kinds import KindFollower
from bathypod_nodes.parameters import declare_settings, only_settings, take_overrides

Value = TypeVar("Value", bool, float, str)

RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
NEWEST = QoSProfile(depth=1)
LOSSLESS = QoSProfile(depth=500)
"""This is for a node that nothing waits for, when it must see every message."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_OPTIONAL = (FINDINGS | ODOMETRY).keys() - {"safety/state"}

Pace = Callable[[], tuple[Sequence[Subscription], float]]
"""Ends a node's turn. It gives the subscriptions to wake for, and the `time.monotonic` to wake by."""

Feeds = dict[object, tuple[Subscription, list[deque[Any]]]]
"""Holds each subscription with the queues that it fills. Nodes that share these decode a message only once."""
_SHARED: dict[object, Any] = {}


class _Polled(ReentrantCallbackGroup):
    """Keeps rclpy from making a task of each message. The executor polls these subscriptions itself."""

    def can_execute(self, entity: object) -> bool:
        return not isinstance(entity, Subscription)


POLLED = _Polled()


@dataclass
class _Timer:
    period: float
    action: Callable[[], object]
    due: float


class _Types:
    """Gives ROS's message classes by their short names. A node imports only the packages that it uses."""

    def __getattr__(self, name: str) -> Any:
        found = next(
            kind for package in PACKAGES if (kind := getattr(import_module(f"{package}.msg"), name, None))
        )
        setattr(self, name, found)
        return found


class Inlet:
    """One topic's messages wait here for their node's turn.

    On a real robot it passes on nothing from a bag, and holds back what might be from one.
    """

    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        take: Callable[[Any], object],
        qos: QoSProfile,
        feeds: Feeds,
        bags: BagScreen | None,
    ) -> None:
        self.take, self.queue = take, deque[Any](maxlen=qos.depth)
        name = node.resolve_topic_name(topic)
        if (key := (name, qos.depth, qos.reliability, qos.durability)) not in feeds:

            def fill(message: Any) -> None:
                for queue in feeds[key][1]:
                    queue.append(message)

            feeds[key] = node.create_subscription(kind, topic, fill, qos, callback_group=POLLED), []
        self.subscription, queues = feeds[key]
        queues.append(self.queue)
        self._screen = bags.screen(name) if bags else None

    def release(self, now: float) -> list[Any]:
        """Give up the messages that are known to be live."""
        screen = self._screen
        is_live = screen.is_live(self.subscription.get_publisher_count(), now) if screen else True
        messages = list(self.queue) if is_live else []
        if is_live is not None:
            self.queue.clear()
        return messages


class RobotNode(Node):
    """Works in turns, which an `executor.Process` gives it. With no `pace`, each message and timer wakes it."""

    keeps_time = True
    """Whether a real robot would be stopped if this node ran late."""

    def __init__(self, name: str, *sections: str) -> None:
        """The settings in these `sections` become its parameters."""
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given = take_overrides(self)
        self.pace: Pace | None = None
        self.wakers: Sequence[Subscription] = ()
        self.due = -math.inf
        self._inlets: list[Inlet] = []
        self._periodic: list[_Timer] = []
        self.on_hardware = HARDWARE in self.get_namespace().split("/")
        self.bags = BagScreen(self, self.get_namespace(), self._warn_of_bag) if self.on_hardware else None
        file = self.parameter("robot", DEFAULT_ROBOT, "A bundled name, or a robot, chain or bellows file.")
        overrides = self.parameter("set", "", "Settings to override, as 'water.depth=30 gait.name=walk'.")
        self.frame_prefix = self.parameter("frame_prefix", "", "Goes before the name of every frame.")
        self.lockstep = self.parameter(
            "lockstep", False, "Whether the simulator waits for each tick's command."
        )
        changed = changed_parameters(file, shlex.split(overrides), only_settings(given))
        self.settings = load_settings(file, [*changed, *shlex.split(overrides)])
        declare_settings(self, self.settings, sections, list(given), self.retune)
        self.robot = build_robot(self.settings)
        self.write = Writer(_Types(), self.robot, self.frame_prefix)
        # Best effort matches a driver of either kind. In lockstep, a lost message would cost a resend.
        self.sensor_qos = RELIABLE if self.lockstep else BEST_EFFORT
        self.replaying = self.parameter(
            "replaying",
            bool(given.get("use_sim_time")) and not self.lockstep,
            "Whether its inputs come from a bag.",
        )
        self.together = self.parameter("together", False, "Whether it shares its process with other nodes.")
        self.shared = _SHARED if self.together else {}
        """The nodes of one process keep here what they have in common."""
        self.full_name = self.get_fully_qualified_name()
        self._outlets: dict[str, Publisher] = {}
        self.advertise("/diagnostics")

    @cached_property
    def imu_mounts(self) -> ImuMounts:
        return ImuMounts.of(self.robot.skeleton, self.frame_prefix)

    def listen(
        self, topic: str, take: Callable[[Any], object], qos: QoSProfile = RELIABLE, kind: Any = None
    ) -> Subscription:
        """Pass a topic's messages to `take` in this node's turns. Only one that is not the robot's needs a `kind`.

        On a real robot it hears nothing from a bag. A user's message that cannot be followed changes nothing.
        """

        if topic in OTHER_TYPES and not kind:
            return KindFollower(self, topic, partial(self.listen, topic, take, qos)).subscription

        def take_or_complain(message: Any) -> None:
            try:
                take(message)
            except BathypodError as error:
                self.get_logger().error(f"{topic} is ignored: {error}", throttle_duration_sec=1.0)

        kind, callback = kind or message_type(topic), take_or_complain if topic in USER_ORDERS else take
        feeds = self.shared if self.together and topic not in OTHER_TYPES else {}  # Those may be replaced.
        self._inlets.append(Inlet(self, kind, self.live_name(topic), callback, qos, feeds, self.bags))
        return self._inlets[-1].subscription

    @property
    def inputs(self) -> list[Subscription]:
        """Its own subscriptions, and those that it shares."""
        return [*self.subscriptions, *(inlet.subscription for inlet in self._inlets)]

    def destroy_subscription(self, subscription: Subscription) -> bool:
        self._inlets = [inlet for inlet in self._inlets if inlet.subscription is not subscription]
        return super().destroy_subscription(subscription)

    def every(self, period: float, action: Callable[[], object]) -> None:
        """Act once in each period of the steady clock. A node with a `pace` does so at its first turn after that."""
        self._periodic.append(_Timer(period, action, time.monotonic() + period))

    def take_turn(self) -> None:
        """Take the waiting messages, last those that woke it. Then run the timers that are due, and the `pace`."""
        now, filled = time.monotonic(), [inlet for inlet in self._inlets if inlet.queue]
        wakers = [inlet for inlet in filled if inlet.subscription in self.wakers]
        for inlets in filter(None, ([inlet for inlet in filled if inlet not in wakers], wakers)):
            # One from each topic at a time, so that the messages of one tick stay together.
            for messages in zip_longest(*(inlet.release(now) for inlet in inlets)):
                for inlet, message in zip(inlets, messages, strict=True):
                    if message is not None:
                        inlet.take(message)
        for timer in self._periodic:
            if (late := time.monotonic() - timer.due) >= 0:
                timer.due += timer.period * (1 + late // timer.period)
                timer.action()
        if self.pace:
            self.wakers, self.due = self.pace()
        else:
            self.wakers = self.inputs
            self.due = min((timer.due for timer in self._periodic), default=math.inf)

    def advertise(self, *topics: str) -> None:
        """Make ready to `send` those of these topics that the robot has."""
        for topic in present(self.robot, *topics):
            qos = LATCHED if is_latched(full_name("", topic)) else RELIABLE
            self._outlets[topic] = self.create_publisher(message_type(topic), self.live_name(topic), qos)

    def send(self, outbox: Outbox) -> None:
        """A finding that nobody hears is not converted, which is most of what it costs."""
        for topic, message in outbox:
            if topic not in _OPTIONAL or self.is_heard(topic):
                self._outlets[topic].publish(message)

    def is_heard(self, *topics: str) -> bool:
        """Whether anybody listens to one of these topics, which it has advertised."""
        return any(self._outlets[topic].get_subscription_count() for topic in topics)

    def live_name(self, topic: str) -> str:
        """The name under which one of the robot's topics is sent."""
        return hidden(topic) if self.on_hardware and topic in COMMANDS else topic

    def retune(self, settings: Settings) -> None:
        """A node that has parameters which can change overrides this."""

    def parameter(
        self, name: str, default: Value, description: str, limits: tuple[float, float] | None = None
    ) -> Value:
        """Declare a parameter that is fixed at the start, and return its value. 1 will do for 1.0."""
        descriptor = ParameterDescriptor(
            description=description, read_only=True, dynamic_typing=limits is not None
        )
        if limits:
            descriptor.floating_point_range = [FloatingPointRange(from_value=limits[0], to_value=limits[1])]
        value = self.declare_parameter(name, default, descriptor).value
        if limits and not (isinstance(value, int | float) and limits[0] <= value <= limits[1]):
            raise InputError(f"{name} should be a number from {limits[0]:g} to {limits[1]:g}, not {value}")
        return type(default)(value)

    def ros_time(self) -> float:
        return self.get_clock().now().nanoseconds / 1e9

    def stamp(self) -> Time:
        return self.get_clock().now().to_msg()

    def diagnose(self, level: Level, message: str, part: str = "") -> None:
        """Publish the status of this node, or of a `part` that it watches."""
        name = f"{self.full_name}: {part}" if part else self.full_name
        self.send(self.write.diagnostic(self.stamp(), level, name, message))

    def may_exit(self) -> bool:
        """This is asked after Ctrl-C, until it is true. A node with something to finish first overrides it."""
        return True

    def _warn_of_bag(self, warning: str) -> None:
        self.get_logger().warning(warning, throttle_duration_sec=5.0)


def next_beat(period: float) -> float:
    """The steady clock's next multiple of a period. Nodes that keep to these wake together, which costs less."""
    return period * (math.floor(time.monotonic() / period + 1e-6) + 1)


def message_type(topic: str) -> Any:
    return get_message((TYPES | UNRECORDED)[topic])
