"""Turns joint targets, a stiffness, manual pressures and the probe's aim into requests for pressures."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import Vector3Stamped
from sensor_msgs.msg import JointState

from bathypod.base.errors import ComputationError, InputError
from bathypod.bellows.solver import Three, unit_vector
from bathypod.control.pilot import Pilot
from bathypod.control.pressures import PressureControl
from bathypod.loop.control_loop import controller_names
from bathypod.messages.reading import array_of, read_orders
from bathypod.messages.topics import REQUESTS, TARGETS
from bathypod.messages.writing import Outbox
from bathypod.settings.bellows import BASE_FRAME
from bathypod_msgs.msg import Pressures
from bathypod_nodes.liveness import follow_gate
from bathypod_nodes.robot_node import RobotNode
from bathypod_nodes.ticker import Inputs, start_ticker


class MuscleControllerNode(RobotNode):
    """With no gait generator, as on a bench, it makes the joint targets from `posture` itself."""

    def __init__(self) -> None:
        super().__init__("muscle_controller", "controller", "valves")
        robot, has_plugin = self.robot, bool(self.settings.controller.plugin)
        if not robot.valve_names:
            raise self.settings.error(
                "muscles", "there are none and no bellows, so there is nothing to control"
            )
        self._control = PressureControl(
            robot, direct=np.full(len(robot.valve_names), np.nan) if has_plugin else None
        )
        if probe := self._control.probe:  # Compile now, and not while the robot waits.
            probe.aim((0.1, 0.0, 1.0))
            probe.reset()
        # To aim a stack can take longer than the gate waits for a tick, so that is done beside the ticks.
        self._searcher = ThreadPoolExecutor(1)
        self._search: Future[None] | None = None
        self._pilot = None if "gait_generator" in controller_names(robot) else Pilot(robot)
        self.advertise(*REQUESTS[0 if self._pilot else 1 :], "muscles/allocation")
        self._gate = follow_gate(self)
        if muscles := self._control.muscles:
            self.listen("stiffness", lambda message: muscles.set_stiffness(message.data))
            self.listen("muscles/manual_pressures", self._on_manual)
        if self._control.probe:
            self.listen("bellows/aim", self._on_aim)
        if self._pilot:
            self.listen("posture", self._on_posture)
        orders = () if self._pilot else TARGETS if has_plugin else TARGETS[:1]
        start_ticker(self, ("imu/data", "muscles/pressures"), orders, self._tick, self._reset)

    def _reset(self) -> None:
        self._control.reset()
        if self._pilot:
            self._pilot.reset()

    def _on_manual(self, message: Pressures) -> None:
        if len(message.names) != len(message.pascals):
            raise InputError(f"it has {len(message.names)} names but {len(message.pascals)} pressures")
        if self._control.muscles:
            self._control.muscles.set_manual(zip(message.names, message.pascals, strict=True))

    def _on_posture(self, message: JointState) -> None:
        if self._pilot:
            self._pilot.gait.set_posture(dict(zip(message.name, message.position, strict=False)))
        if self._control.muscles:
            self._control.muscles.set_manual([])

    def _on_aim(self, message: Vector3Stamped) -> None:
        if message.header.frame_id not in ("", self.frame_prefix + BASE_FRAME):
            raise InputError(f"the direction must be in the frame {self.frame_prefix + BASE_FRAME}")
        direction = unit_vector(array_of(message.vector).tolist(), "the direction")
        if not (self.settings.bellows and self.settings.bellows.stack):
            self._aim(direction)
            return
        if self._search:
            self._search.cancel()
        self._search = self._searcher.submit(self._aim, direction)

    def _aim(self, direction: Three) -> None:
        try:
            found = self._control.probe and self._control.probe.aim(direction)
        except ComputationError as error:
            self.get_logger().error(f"bellows/aim is ignored: {error}", throttle_duration_sec=1.0)
            return
        if found and not found.reached:
            warning = (
                f"bellows/aim is {found.direction_error:.3f} rad out of reach, so the probe takes the nearest"
            )
            self.get_logger().warning(warning, throttle_duration_sec=1.0)

    def _tick(self, inputs: Inputs) -> Outbox:
        sensors, active, muscles = inputs.sensors, self._gate.active, self._control.muscles
        asked = (
            self._pilot.update(sensors, active)
            if self._pilot
            else read_orders(self.robot, TARGETS, inputs.orders)
        )
        requests = replace(
            self._control.update(sensors, asked, active), positions=asked.positions if self._pilot else None
        )
        out = self.write.orders(inputs.stamp, REQUESTS, requests)
        if muscles and self.is_heard("muscles/allocation") and (allocation := muscles.allocation):
            self.send(self.write.allocation(inputs.stamp, sensors.time, allocation))
        return out
