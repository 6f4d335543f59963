"""Runs a controller once in each control period, with the inputs that belong to that period."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.subscription import Subscription

from bathypod.base.problems import Problem
from bathypod.control.sensor_merger import SensorMerger
from bathypod.devices.signals import CONTROL_PERIOD, Sensors
from bathypod.messages.reading import nanoseconds, take_sensor
from bathypod.messages.topics import present
from bathypod.messages.writing import Outbox
from bathypod_nodes.robot_node import NEWEST, RELIABLE, RobotNode, next_beat
from bathypod_nodes.sensor_feed import SensorFeed

_UPSTREAM_PATIENCE = 2.5 * CONTROL_PERIOD
_LOCKSTEP_NAP = 0.1
_ANOTHER_TIME = 5.0
"""A request whose stamp is this many seconds from now is not late: it was never meant for this run."""


@dataclass(slots=True)
class Inputs:
    stamp: Time
    """The answer carries this stamp."""
    sensors: Sensors
    orders: dict[str, Any]
    """These have come from the controllers upstream since the last tick, by topic."""


class LockstepTicker:
    """Ticks on `joint_states`, once every other input has come with its stamp.

    A repeated stamp gets the last answer again, and an earlier one resets the controller.
    """

    def __init__(
        self,
        node: RobotNode,
        sensors: Sequence[str],
        orders: Sequence[str],
        tick: Callable[[Inputs], Outbox],
        reset: Callable[[], None],
    ) -> None:
        self._node, self._sensors, self._tick, self._reset = node, ["joint_states", *sensors], tick, reset
        self._merger, self._messages = SensorMerger(node.robot), dict[str, Any]()
        self._stamps = dict.fromkeys([*self._sensors, *orders], -1)
        self._answer: Outbox | None = None
        inputs = {topic: node.listen(topic, partial(self._take, topic), RELIABLE) for topic in self._stamps}
        # Between ticks it sleeps through all but the input that is sent last.
        every, last = list(inputs.values()), [inputs[orders[-1] if orders else "joint_states"]]
        node.pace = lambda: (every if self._answer is None else last, time.monotonic() + _LOCKSTEP_NAP)

    def problem(self, now: float) -> None:
        """In lockstep, nothing is late."""

    def _take(self, topic: str, message: Any) -> None:
        node, stamp, last = self._node, nanoseconds(message.header.stamp), self._stamps["joint_states"]
        if topic == "joint_states" and stamp == last:
            node.send(self._answer or [])
            return
        if topic == "joint_states":
            self._answer = None
            if stamp < last:
                self._reset()
        self._messages[topic], self._stamps[topic] = message, stamp
        if self._answer is None and len(set(self._stamps.values())) == 1:
            for sensor in self._sensors:
                take_sensor(self._merger, node.imu_mounts, sensor, self._messages[sensor], stamp / 1e9)
            self._answer = self._tick(
                Inputs(message.header.stamp, self._merger.read(stamp / 1e9), self._messages)
            )
            node.send(self._answer)


class WallTicker:
    """Ticks at 100 Hz on the newest sensors, whatever their rates and stamps. Time is the steady clock's.

    The first controller in the line ticks on a timer. The others tick as soon as they have its answer, and
    copy the stamp, so that the line adds no delay. They fall back on their own timers when it is silent.
    """

    def __init__(
        self, node: RobotNode, sensors: Sequence[str], orders: Sequence[str], tick: Callable[[Inputs], Outbox]
    ) -> None:
        self._node, self._tick, self._sensors = node, tick, SensorFeed.of(node, ("joint_states", *sensors))
        self._messages: dict[str, Any] = {}
        self._stamps = dict.fromkeys(orders, -1)
        self._due, self._earliest = time.monotonic(), -math.inf
        self._stranger = "", -math.inf
        self._orders = [node.listen(topic, partial(self._on_order, topic), NEWEST) for topic in orders]
        node.pace = self._pace

    def problem(self, now: float) -> Problem | None:
        """What makes its inputs unfit to drive a robot."""
        if now - self._stranger[1] < 1.0:
            return Problem(
                "other_clock", f"{self._stranger[0]} has stamps from another time: two clocks differ"
            )
        return self._sensors.problem(now)

    def _on_order(self, topic: str, message: Any) -> None:
        stamp, now = nanoseconds(message.header.stamp), time.monotonic()
        age = self._node.ros_time() - stamp / 1e9 if stamp else 0.0
        if abs(age) > _ANOTHER_TIME:
            self._stranger = topic, now
        if abs(age) > self._node.settings.safety.timeout:
            return
        self._messages[topic], self._stamps[topic] = message, stamp
        # A user's own node may send no stamps, or more than 100 messages a second.
        if set(self._stamps.values()) == {stamp} != {0} and now >= self._earliest:
            self._due = now + _UPSTREAM_PATIENCE
            self._earliest = max(self._earliest + 0.99 * CONTROL_PERIOD, now - 3 * CONTROL_PERIOD)
            self._run(message.header.stamp)

    def _pace(self) -> tuple[Sequence[Subscription], float]:
        """The sensors wait for the tick. So do the orders that usually come before the last one."""
        if time.monotonic() >= self._due:
            self._due = next_beat(CONTROL_PERIOD)
            self._run(self._node.stamp())
        return self._orders if self._messages else self._orders[-1:], self._due

    def _run(self, stamp: Time) -> None:
        orders, self._messages = self._messages, {}
        self._node.send(self._tick(Inputs(stamp, self._sensors.read(), orders)))


def start_ticker(
    node: RobotNode,
    sensors: Sequence[str],
    orders: Sequence[str],
    tick: Callable[[Inputs], Outbox],
    reset: Callable[[], None],
) -> LockstepTicker | WallTicker:
    """`sensors` are besides the joints. Only a simulation is ever `reset`: a real robot is where it was."""
    topics = present(node.robot, *sensors), present(node.robot, *orders)
    return LockstepTicker(node, *topics, tick, reset) if node.lockstep else WallTicker(node, *topics, tick)
