"""The muscle-pressure controller: joint targets and a stiffness in, safe pressures out.

It finds the pressures at which the muscles would balance the loads at the targets. Their own stiffness then
pulls the joints there with no lag, and feedback makes up the rest.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bathypod.control.muscles.chain_control import ChainAllocation, GroupControl
from bathypod.control.muscles.group import check_chains, grouped_chains
from bathypod.control.muscles.support import foot_records
from bathypod.control.muscles.tracking import SERVO, find_torques
from bathypod.errors import InputError, suggest
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import body_frames
from bathypod.settings.controller import ChainControl
from bathypod.signals import CONTROL_PERIOD, Sensors
from bathypod.stability.statics import UP
from bathypod.vectors import Array, Records, quaternion_rotation

_BLIND_LAG = 0.3
"""With no measured pressure, a valve is taken to be this slow."""
_INTEGRAL_ANGLE = 0.2
"""The integral term never asks for more torque than this angle gives at the chain's stiffness."""


@dataclass(slots=True)
class Allocation:
    pressures: Array
    chains: list[ChainAllocation]


class MuscleController:
    def __init__(self, robot: Robot) -> None:
        check_chains(robot)
        for name in set(robot.settings.controller.chains) - set(robot.chains):
            raise robot.settings.error(
                f"controller.chains.{name}", f"no such chain; {suggest(name, robot.chains)}"
            )
        self._robot, self._settings = robot, robot.settings.controller
        self._groups = [
            GroupControl(robot, chains) for chains in grouped_chains(robot) if len(chains[0].muscles)
        ]
        standing = body_frames(robot.skeleton.bodies, robot.stand)
        self._frames, self._feet = np.array([standing] * 2), foot_records(robot, standing)
        self._postures, self._torques = np.zeros((2, len(robot.stand))), np.zeros(len(robot.stand))
        self._unmeasured = np.full(len(robot.stand), np.nan)
        self._weight, self._servos = max(robot.wet_weight, 0.0), self._build_servos()
        self.reset()
        for _ in range(2):  # Compile now, and not while the robot waits.
            self.update(Sensors(0.0, robot.stand.copy()), robot.stand.copy())
        self.vent(Sensors(0.0, robot.stand.copy()), robot.stand.copy())
        self.reset()

    def reset(self) -> None:
        """Forget every request. A bolted rig goes back to the pressures of its file, if that gives any."""
        muscles = self._robot.muscles
        self._firmness = 1.0
        self._commands, self._pressures = np.zeros(len(muscles.pressures)), np.zeros(len(muscles.pressures))
        self._manual: Array | None = None
        self._manual_goal: Array | None = None
        if self._robot.settings.fixed_base and muscles.pressures.any():
            self._manual_goal = muscles.pressures.copy()
        self.restart()

    def restart(self) -> None:
        """Ease in again from the measured pressures, at the next tick."""
        self._time: float | None = None
        self._eased = 0.0

    @property
    def eased_in(self) -> bool:
        return self._eased >= 1

    @property
    def vented(self) -> bool:
        return (
            not self._commands.any() and self._pressures.max() <= self._robot.settings.monitor.vented_pressure
        )

    def set_stiffness(self, factor: float) -> None:
        """Ask for this many times each chain's stiffness in the file."""
        if not 0 <= factor <= 100:
            raise InputError(f"the stiffness is a factor from 0 to 100, not {factor}")
        self._firmness = factor

    def set_manual(self, pressures: Iterable[tuple[str, float]]) -> None:
        """Ask for these pressures, by channel, muscle, pair or group. All other channels go back to the targets."""
        muscles, pressures = self._robot.muscles, list(pressures)
        checked, goal = muscles.pressures_with(pressures), np.full(len(muscles.pressures), np.nan)
        for name, _ in pressures:
            goal[muscles.channels_of(name)] = checked[muscles.channels_of(name)]
        if self._manual_goal is not None and (np.isfinite(self._manual_goal) & np.isnan(goal)).any():
            self.restart()
        self._manual_goal = goal if pressures else None

    def update(
        self, sensors: Sensors, targets: Array, active: bool = True, moving_itself: bool = False
    ) -> Allocation:
        """`targets` must be finite. A measurement that is NaN or None is done without.

        While the safety gate is not `active`, it asks for the pressures that there are. The gate's own
        controller is `moving_itself` between lying and standing, where the floor does not yet apply.
        """
        if not active:
            self.restart()
        dt = self._take_in(sensors, targets)
        manual = self._slewed_manual(dt)
        self._eased = min(self._eased + dt / self._settings.ramp_time, 1.0)
        chains, standing = [], self._eased >= 1 and not moving_itself
        for group in self._groups:
            found = group.allocate(self._torques, self._firmness, manual)
            goal = group.goal
            if self._eased < 1:
                goal = goal + (1 - self._eased) * (self._start[group.channels] - goal)
            found.waiting = group.approach(goal, self._pressures, self._commands, group.floor, standing)
            chains.append(found)
        return Allocation(self._commands.copy(), chains)

    def vent(self, sensors: Sensors, targets: Array) -> Array:
        """The next commands on the way to no pressure, in an order that buckles nothing."""
        dt = self._take_in(sensors, targets)
        for group in self._groups:
            group.vent(self._pressures, self._commands, dt / self._settings.ramp_time)
        return self._commands.copy()

    def _take_in(self, sensors: Sensors, targets: Array) -> float:
        """Find the torques, and measure each group at its postures. Returns the time since the last tick."""
        restarting = self._time is None
        dt = 0.0 if self._time is None else min(max(sensors.time - self._time, 1e-4), 5 * CONTROL_PERIOD)
        self._time = sensors.time
        measured, ratings = sensors.muscle_pressures, self._robot.muscles.max_pressures
        if measured is None or not math.isfinite(measured.sum()):
            guess = self._pressures + (self._commands - self._pressures) * dt / _BLIND_LAG
            measured = guess if measured is None else np.where(np.isfinite(measured), measured, guess)
        self._pressures = np.maximum(measured, 0.0)
        if restarting:
            self._start = np.minimum(self._pressures, ratings)
            self._commands, self._manual = self._start.copy(), None
        up = UP if sensors.imu is None else quaternion_rotation(*sensors.imu.orientation)[2]
        rates = self._unmeasured if sensors.velocities is None else sensors.velocities
        find_torques(
            self._servos, self._feet, self._robot.skeleton.bodies, targets, sensors.positions, rates, up,
            self._weight, self._settings.lead, dt, self._postures, self._frames, self._torques,
        )  # fmt: skip
        for group in self._groups:
            group.measure(self._postures, self._frames, up)
        return dt

    def _slewed_manual(self, dt: float) -> Array | None:
        """While it eases in, that is ramp enough."""
        if self._manual_goal is None or self._eased < 1:
            self._manual = self._manual_goal
        else:
            last = (
                self._commands
                if self._manual is None
                else np.where(np.isnan(self._manual), self._commands, self._manual)
            )
            step = self._robot.muscles.max_pressures * dt / self._settings.ramp_time
            self._manual = np.clip(self._manual_goal, last - step, last + step)
        return self._manual

    def _build_servos(self) -> Records:
        robot = self._robot
        servos, stiffness = np.zeros(len(robot.stand), SERVO), np.zeros(len(robot.stand))
        for group in self._groups:
            stiffness[group.joints] = np.maximum(group.stiffness, group.floor)
        servos["feedback"], servos["most_integral"] = True, _INTEGRAL_ANGLE * stiffness
        servos["stand"], servos["lie"] = robot.stand, robot.lie
        servos["lower"], servos["upper"] = robot.skeleton.joints["lower"], robot.skeleton.joints["upper"]
        for chain in robot.chains.values():
            given = self._settings.chains.get(chain.name, ChainControl())
            ki = stiffness[chain.joints] / 2 if given.ki is None else given.ki
            for key, value in (("feedback", given.feedback), ("kp", given.kp), ("kd", given.kd), ("ki", ki)):
                servos[key][chain.joints] = value
        return servos
