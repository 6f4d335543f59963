"""The commands that leave the gate, within every limit, and its own way of moving and venting."""

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.records import Array, Records
from bathypod.base.vectors import clamp, copy
from bathypod.control.muscles.controller import MuscleController
from bathypod.control.safety.joint_watch import JointWatch
from bathypod.control.safety.valve_watch import ValveWatch, WatchedValve, hold_back
from bathypod.devices.bus import POSITIONS, TORQUES, Bus, CommandArrays, build_bus
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.robot.description import Robot
from bathypod.robot.skeleton import Joint

_SAG = 0.2
"""A joint that is further than this many radians from its target is not being held there."""
_UNBOUNDED = np.array([[-np.inf], [np.inf]])


class Outputs:
    """It has a muscle controller of its own, so that it can lie the robot down when the real one has died."""

    def __init__(self, robot: Robot, bus: Bus, requests: CommandArrays, has_controller: bool = True) -> None:
        """`requests` are those that have passed the checks."""
        self._robot, self._motors, self._bus = robot, bool(robot.settings.motors), bus
        if robot.muscles.names and robot.legs and not (robot.settings.lie or robot.settings.fixed_base):
            raise robot.settings.error(
                "lie", "is missing; give the pose in which the robot can be vented without falling"
            )
        own_bus = build_bus(robot)
        self._trusted = own_bus.sensors
        self._muscles = MuscleController(robot, own_bus) if robot.muscles.names and has_controller else None
        self._bellows, self._channels = robot.settings.bellows, len(robot.muscles.channel_names)
        self.posture = robot.stand.copy()
        """The last targets."""
        self.joints = JointWatch(robot, bus, self.posture)
        self.valves = ValveWatch(robot, bus, self.joints.measured)
        self.held_back = False
        """Whether a motor's command is waiting for its joint."""
        self._taken_over: Array | None = None
        self._held: Array | None = None
        self._targets, joints = np.zeros(len(robot.stand)), robot.skeleton.joints
        self._bounds = self.joints.bounds if self._motors else np.tile(_UNBOUNDED, len(joints))
        self._follow = bind(_follow_targets, joints, self._bounds, self._targets, self.posture)
        valves = self.valves.channels, self.valves.measured
        self._hold_back = bind(hold_back, *valves, bus.commands.pressures, then=(True,))
        self.forward = bind(_forward, joints, self._bounds, self.posture, *valves, requests, bus)
        """Passes the requests on, or says that this tick needs more than that."""

    @property
    def in_charge(self) -> bool:
        return self._bus.status["in_charge"].item()

    def let_go(self) -> None:
        """Send no commands at all. A pressure that is not being read is no longer what it was last read as."""
        self.valves.channels["smooth"][np.isnan(self.valves.measured)] = np.nan
        self._bus.status["in_charge"] = self._bus.commands.given[:] = False

    @property
    def pressurised(self) -> bool:
        eased_in = self._muscles is None or self._muscles.eased_in
        return eased_in and self._bellows_at_rest and self.valves.following

    @property
    def vented(self) -> bool:
        empty = (self._muscles is None or self._muscles.vented) and self._bellows_at_rest
        left = np.abs(self.valves.measured[self._channels :])
        return empty and not (left > self._robot.settings.monitor.vented_pressure).any()

    @property
    def _bellows_at_rest(self) -> bool:
        return not np.count_nonzero(self._bus.commands.bellows_pressures)

    def forget_failures(self) -> None:
        self.valves.forget()
        self.joints.forget()
        self._held = None

    def take_over(self) -> None:
        """Start from the robot as it is measured, so that the first command moves nothing.

        If it is in charge already, its last command stands in for a measurement that is lost or out of bounds.
        """
        pressures, valves, angles = self._bus.commands.pressures, self.valves, self.joints.measured
        if not self.in_charge:
            self.posture[:] = np.where(np.isnan(angles), self._robot.lie, angles)
            pressures[:], self._bounds[:] = valves.last_known, _UNBOUNDED
        else:
            angles = np.where(self.joints.distrusted, np.nan, angles)
            self.posture[:] = np.fmin(np.fmax(self.posture, angles - _SAG), angles + _SAG)
        limits = self._robot.settings.safety.overpressure * valves.channels["rating"]
        np.copyto(pressures, valves.measured, where=np.abs(valves.measured) <= limits)
        if not (self.in_charge or valves.pressurised):
            pressures[:] = 0.0  # What they read is noise, and would jerk a limp chain.
        self._send()
        self._restart()

    def _restart(self) -> None:
        self._taken_over, self._held = self._bus.commands.muscle_pressures.copy(), None
        if self._muscles:
            self._muscles.restart()

    def pose(self, targets: Array, dt: float, ramping: bool = False, venting: bool = False) -> None:
        """Go to these targets by itself, or vent there. The bellows go to rest."""
        if self._motors:
            np.copyto(self._bounds, _UNBOUNDED, where=self.joints.distrusted)
        self._move_to(targets)
        commands, bellows = self._bus.commands, self._bus.commands.bellows_pressures
        if self._muscles:
            self._tell_controller(self._muscles)
            muscles = self._muscles.vent(self.posture) if venting else self._muscles.move(self.posture)
            if np.isfinite(muscles).all():
                commands.muscle_pressures[:] = muscles
        if self._bellows and not self._bellows_at_rest:
            step = self._bellows.max_pressure * dt / self._robot.settings.controller.ramp_time
            bellows *= 1 - step / max(np.abs(bellows).max(), step)
        self._send(ramping)

    def hold(self) -> None:
        """Repeat the last commands, but keep them near the actuators, and lower what a failed channel calls for."""
        self._move_to(self.posture)
        muscles = self._bus.commands.muscle_pressures
        if self._muscles and self.valves.failed:
            if self._held is None:
                self._restart()
                self._held = muscles.copy()
            self._tell_controller(self._muscles)
            relieved = self._muscles.relieve(self.posture, self._held)
            # A leaking muscle is still fed, for the stiffness that it has left.
            sound = np.isnan(self.valves.pinned[: self._channels])
            muscles[:] = np.where(sound, relieved, np.minimum(muscles, self._held))
        self._send()

    def _tell_controller(self, controller: MuscleController) -> None:
        """Give it the failed channels, and the readings that can be trusted. It eases in from its first reading."""
        controller.pin(self.valves.pinned[: self._channels] if self.valves.failed else np.nan)
        trusted, sensors = self._trusted, self._bus.sensors
        trusted.body[:], trusted.velocities[:] = sensors.body, sensors.velocities
        trusted.pressures[:] = sensors.pressures
        trusted.positions[:] = np.where(self.joints.distrusted, np.nan, self.joints.measured)
        if self._taken_over is not None:
            trusted.pressures[: self._channels], self._taken_over = self._taken_over, None

    def _move_to(self, targets: Array) -> None:
        self._targets[:] = targets
        self.held_back = self._follow()

    def _send(self, ramping: bool = False) -> None:
        commands = self._bus.commands
        self._hold_back(ramping)
        commands.positions[:], self._bus.status["in_charge"] = self.posture, True
        commands.given[:] = self._motors, False, bool(self._channels), bool(self._bellows)


@kernel
def _forward(
    joints: Records[Joint],
    bounds: Array,
    posture: Array,
    channels: Records[WatchedValve],
    measured: Array,
    requests: CommandArrays,
    bus: Bus,
) -> bool:
    """A torque is kept within its motor's limit, and may not drive a joint further past its range or its speed."""
    status, commands, angles = bus.status[0], bus.commands, bus.sensors.positions
    if status["alarm"] or not status["active"]:
        return True
    if commands.given[POSITIONS] or commands.given[TORQUES]:
        for kind in (POSITIONS, TORQUES):
            commands.given[kind] = requests.given[kind]
    for index in range(len(joints) if commands.given[TORQUES] else 0):
        joint, angle, step = joints[index], angles[index], joints[index]["velocity"] * status["dt"]
        moved = 0.0 if commands.given[POSITIONS] else angle - posture[index]
        least = 0.0 if angle <= joint["lower"] or moved < -step else -joint["effort"]
        most = 0.0 if angle >= joint["upper"] or moved > step else joint["effort"]
        commands.torques[index] = clamp(requests.torques[index], least, most)
    if requests.given[POSITIONS]:
        _follow_targets(joints, bounds, requests.positions, posture)
    else:  # So that a stop holds the joints where they are.
        copy(angles, posture)
    copy(posture, commands.positions)
    copy(requests.pressures, commands.pressures)
    hold_back(channels, measured, commands.pressures, False)
    return False


@kernel
def _follow_targets(joints: Records[Joint], bounds: Array, targets: Array, positions: Array) -> bool:
    """Move `positions` towards `targets`, within the joints' ranges and speeds. Says whether the `bounds` held one."""
    held_back = False
    for index in range(len(joints)):
        joint, step = joints[index], CONTROL_PERIOD * joints[index]["velocity"]
        target = clamp(targets[index], joint["lower"], joint["upper"])
        allowed = clamp(target, bounds[0, index], bounds[1, index])
        positions[index] = clamp(allowed, positions[index] - step, positions[index] + step)
        held_back |= allowed != target
    return held_back
