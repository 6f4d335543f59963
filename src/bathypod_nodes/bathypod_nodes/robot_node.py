"""What every node shares: the robot's file, parameters, diagnostics, and a clean start and exit."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar

import rclpy
from builtin_interfaces.msg import Time
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.subscription import Subscription
from rosidl_runtime_py.utilities import get_message

from bathypod.base.errors import BathypodError, InputError
from bathypod.control.monitor import Level
from bathypod.messages.imu import ImuMounts
from bathypod.messages.topics import (
    COMMANDS,
    HARDWARE,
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
from bathypod_nodes.bag_screen import BagScreen
from bathypod_nodes.parameters import declare_settings, only_settings
from bathypod_nodes.program import PARENT, STOP_SIGNALS, prepare_for_ticks
from bathypod_nodes.spinner import MOST_QUEUED, Pace, Spinner

Value = TypeVar("Value", bool, float, str)

RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=MOST_QUEUED, reliability=ReliabilityPolicy.BEST_EFFORT)
NEWEST = QoSProfile(depth=1)
LOSSLESS = QoSProfile(depth=500)
"""For a node that nothing waits for, when it must see every message."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STEADY_CLOCK = Clock(clock_type=ClockType.STEADY_TIME)


class _Types:
    """ROS's message classes by their short names. A node imports only the packages that it uses."""

    def __getattr__(self, name: str) -> Any:
        found = next(
            kind for package in PACKAGES if (kind := getattr(import_module(f"{package}.msg"), name, None))
        )
        setattr(self, name, found)
        return found


class RobotNode(Node):
    keeps_time = True
    """Whether a real robot would be stopped if this node ran late."""

    def __init__(self, name: str, *sections: str) -> None:
        """The settings in these `sections` become its parameters."""
        self.bags: BagScreen | None = None
        super().__init__(name)
        self.pace: Pace | None = None
        self.on_hardware = HARDWARE in self.get_namespace().split("/")
        if self.on_hardware:
            self.bags = BagScreen(self)
            self.create_timer(0.05, self.bags.release, clock=STEADY_CLOCK)
        file = self.parameter("robot", DEFAULT_ROBOT, "A bundled name, or a robot, chain or bellows file.")
        overrides = self.parameter("set", "", "Settings to override, as 'water.depth=30 gait.name=walk'.")
        self.frame_prefix = self.parameter("frame_prefix", "", "Goes before the name of every frame.")
        self.lockstep = self.parameter(
            "lockstep", False, "Whether the simulator waits for each tick's command."
        )
        given = {name: each.value for name, each in self._parameter_overrides.items()}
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
        self.together = self.parameter("together", False, "Whether all nodes but the gate share one process.")
        self.stopping = False
        self._outlets: dict[str, Publisher] = {}
        self.advertise("/diagnostics")

    @cached_property
    def imu_mounts(self) -> ImuMounts:
        return ImuMounts.of(self.robot.skeleton, self.frame_prefix)

    def create_subscription(
        self, kind: Any, topic: str, callback: Callable[[Any], object], qos: QoSProfile | int, **options: Any
    ) -> Subscription:
        """On a real robot it hears nothing from a bag."""
        subscription = super().create_subscription(kind, topic, callback, qos, **options)
        if self.bags:
            self.bags.screen(subscription)
        return subscription

    def listen(self, topic: str, take: Callable[[Any], object], qos: QoSProfile = RELIABLE) -> Subscription:
        """To one of the robot's topics. A user's message that cannot be followed changes nothing."""

        def take_or_complain(message: Any) -> None:
            try:
                take(message)
            except BathypodError as error:
                self.get_logger().error(f"{topic} is ignored: {error}", throttle_duration_sec=1.0)

        callback = take_or_complain if topic in USER_ORDERS else take
        return self.create_subscription(message_type(topic), self.live_name(topic), callback, qos)

    def advertise(self, *topics: str) -> None:
        """Those of the robot's topics that it may `send`."""
        for topic in present(self.robot, *topics):
            qos = LATCHED if is_latched(full_name("", topic)) else RELIABLE
            self._outlets[topic] = self.create_publisher(message_type(topic), self.live_name(topic), qos)

    def send(self, outbox: Outbox) -> None:
        for topic, message in outbox:
            self._outlets[topic].publish(message)

    def live_name(self, topic: str) -> str:
        """Of one of the topics that a recording holds."""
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

    def wake_only(self, period: float, *subscriptions: Subscription) -> None:
        """For these, and once in a period, or sooner for its heartbeat. A bag or a lockstep wakes it for all."""
        period = period if self.together else min(period, self.settings.safety.timeout / 4)
        if not (self.lockstep or self.replaying):
            self.pace = lambda: (subscriptions, time.monotonic() + period)

    def watch_time(self) -> float:
        """For timing silences: the steady clock, or in a replay the bag's, so that a pause makes nothing stale."""
        return self.ros_time() if self.replaying else time.monotonic()

    def diagnose(self, level: Level, message: str, part: str = "") -> None:
        """Publish the status of this node, or of a `part` that it watches."""
        name = f"{self.get_fully_qualified_name()}: {part}" if part else self.get_fully_qualified_name()
        self.send(self.write.diagnostic(self.stamp(), level, name, message))

    def may_exit(self) -> bool:
        """Asked after Ctrl-C, until true. A node with something to finish first overrides it."""
        return True


def message_type(topic: str) -> Any:
    return get_message((TYPES | UNRECORDED)[topic])


def run(*node_types: Callable[[], RobotNode]) -> None:
    """A node's `main`. Ctrl-C leaves ROS up, so that a node can finish what it must.

    A closed terminal and SIGTERM count as Ctrl-C, and so does the death of the program that started the node.
    """
    interrupts: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: interrupts.append(received))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        nodes = [node_type() for node_type in node_types]
        spinner = Spinner(*nodes)
        if any(node.on_hardware and node.keeps_time for node in nodes):
            prepare_for_ticks()
        while not all(node.stopping and node.may_exit() for node in nodes):
            spinner.spin_once(timeout=0.1)
            if interrupts or os.getppid() != PARENT:
                for node in nodes:
                    node.stopping = True
        spinner.close()
        for node in nodes:
            node.destroy_node()
    except (BathypodError, ParameterException) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", InputError.exit_code))
    finally:
        rclpy.try_shutdown()
        for number in STOP_SIGNALS:  # Launch repeats the terminal's signal.
            signal.signal(number, signal.SIG_IGN)
