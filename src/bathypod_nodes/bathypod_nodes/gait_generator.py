"""Turns cmd_vel, goals, gait and posture into joint_targets, by our gait or the user's controller, and gives odom."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import JointState

from bathypod.base.errors import InputError
from bathypod.control.navigator import NONE
from bathypod.control.pilot import Pilot
from bathypod.control.sensor_checks import JUDGED
from bathypod.devices.signals import Velocity
from bathypod.messages.topics import STAMPED_CMD_VEL, TARGETS, sensor_topics
from bathypod.messages.writing import Outbox
from bathypod.settings.model import Settings
from bathypod_nodes.goal_action import Result
from bathypod_nodes.goals import Goals
from bathypod_nodes.kinds import KindFollower
from bathypod_nodes.liveness import follow_gate
from bathypod_nodes.robot_node import RELIABLE, RobotNode
from bathypod_nodes.ticker import Inputs, start_ticker


class GaitNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("gait_generator", "gait")
        rehearsal = self.parameter("rehearse", False, "Whether the simulator stands in for the hardware.")
        self._pilot = Pilot(self.robot, simulated=rehearsal or not self.on_hardware)
        self.advertise(*(TARGETS if self._pilot.controller else [TARGETS.joints]))
        is_stamped = self.parameter("enable_stamped_cmd_vel", False, "Expect cmd_vel as TwistStamped.")
        subscribe = partial(self.listen, "cmd_vel", self._steer, RELIABLE)
        KindFollower(self, "cmd_vel", subscribe, STAMPED_CMD_VEL if is_stamped else "")
        self.listen("gait", lambda message: self._pilot.gait.change_gait(message.data.strip()))
        self.listen("posture", self._pose)
        self._gate, self._warned = follow_gate(self), set[str]()
        localiser = self.parameter("localiser", False, "Whether another node gives odom and its transform.")
        self._estimate = "odom" if self.on_hardware and not localiser else "odom/estimate"
        nav2 = self.parameter("nav2", False, "Whether to leave goal_pose and plan to Nav2.")
        self._goals = (
            Goals(self, self._pilot, localiser and self.on_hardware, nav2) if self._pilot.odometry else None
        )
        if self._goals:
            self.advertise(self._estimate, "/tf")
        sensors = sensor_topics() if self._pilot.controller else sensor_topics(JUDGED)
        start_ticker(self, sensors, (), self._tick, self._pilot.reset)

    def retune(self, settings: Settings) -> None:
        if self._pilot.controller:
            raise InputError(
                "a controller of your own is running, and it reads the gait's settings only at the start"
            )
        self._pilot.retune(replace(self.robot, settings=settings))

    def destroy_node(self) -> None:
        if self._goals:
            self._goals.action.close()
        super().destroy_node()

    def _steer(self, message: Twist | TwistStamped) -> None:
        twist = getattr(message, "twist", message)
        if self._goals:
            self._goals.action.end(Result.REPLACED, "cmd_vel took its place")
        self._pilot.command(Velocity(twist.linear.x, twist.angular.z, twist.linear.y))
        if self._pilot.halted and self._goals:
            self._goals.cancel_nav2()
        if self._pilot.halted and self._gate.active:
            warning = "cmd_vel is ignored, since it began before the robot was armed; pause it or send zero"
            self.get_logger().warning(warning, throttle_duration_sec=5.0)

    def _pose(self, message: JointState) -> None:
        self._pilot.gait.set_posture(dict(zip(message.name, message.position, strict=False)))

    def _tick(self, inputs: Inputs) -> Outbox:
        """A user's controller always sends pressures, if only NaN, so that the next node can wait for them."""
        pilot = self._pilot
        if self._gate.has_stopped(time.monotonic()):
            if pilot.navigator.phase != NONE:
                self.get_logger().warning("the goal is dropped, since the robot is stopped or not armed")
            pilot.halt()
        if self._goals:
            self._goals.locate()
        # The user's runs only once a gate has said so, as it would without ROS.
        targets = pilot.update(
            inputs.sensors, self._gate.active and not (pilot.controller and not self._gate.state)
        )
        if self._goals:
            self._goals.action.follow(inputs.sensors.time)
        if pilot.controller:
            sizes = {
                "muscle_pressures": len(self.robot.muscles.channel_names),
                "bellows_pressures": len(self.robot.bellows_names),
            }
            for field, size in sizes.items():
                given = getattr(pilot.asked, field)
                setattr(
                    targets, field, np.full(size, np.nan if given is None else given, float) if size else None
                )
        out, now = self.write.orders(inputs.stamp, TARGETS, targets), inputs.sensors.time
        if pilot.odometry and self.write.estimate_is_due(now):
            if self.is_heard(self._estimate, "/tf"):
                out += self.write.odometry(inputs.stamp, self._estimate, pilot.odometry.motion)
            report = pilot.report()
            out += self.write.pilot(inputs.stamp, now, self.full_name, report)
            for warning in set(report.warnings.values()) - self._warned:
                self.get_logger().warning(warning)
            self._warned = set(report.warnings.values())
        return out
