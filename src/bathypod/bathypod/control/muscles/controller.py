"""The muscle-pressure controller: joint targets and a stiffness in, safe pressures out.

It finds the pressures at which the muscles would balance the loads at the targets. Their own stiffness then
pulls the joints there with no lag, and feedback makes up the rest.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bathypod.base.compiled import bind
from bathypod.base.errors import InputError, suggest
from bathypod.base.records import Array, Records, zeros
from bathypod.control.muscles.chain_control import (
    ChainAllocation,
    GroupControl,
    check_chains,
    grouped_chains,
)
from bathypod.control.muscles.tracking import Servo, foot_records, standing_arrays, take_in
from bathypod.devices.bus import MUSCLES, Bus, build_bus
from bathypod.devices.signals import CONTROL_PERIOD, Sensors
from bathypod.robot.description import Robot
from bathypod.robot.valves import slowest_lags, valve_table
from bathypod.settings.control import ChainControl

_GIVEN_WAY = 0.4
"""Radians from its target."""


@dataclass(slots=True)
class Allocation:
    targets: Array
    """Those that it is holding, which may still be on their way to those that it was given."""
    chains: list[ChainAllocation]


class MuscleController:
    def __init__(self, robot: Robot, bus: Bus | None = None, distrusts_targets: bool = False) -> None:
        """Given a loop's `bus`, `tick` works on that with no call to `update`.

        It `distrusts_targets` that come from a user's controller, and not from a gait that was fitted to the legs.
        """
        self._distrusts_targets = distrusts_targets
        check_chains(robot)
        for name in set(robot.settings.controller.chains) - set(robot.chains):
            raise robot.settings.error(
                f"controller.chains.{name}", f"no such chain; {suggest(name, robot.chains)}"
            )
        self._robot, self._settings = robot, robot.settings.controller
        shared = self._shared = standing_arrays(robot)
        self._feet, self._servos = foot_records(robot, shared.seen_frames), _servo_records(robot)
        self.groups = [
            GroupControl(robot, chains, shared, self._servos)
            for chains in grouped_chains(robot)
            if len(chains[0].muscles)
        ]
        self._bus, weight = bus or build_bus(robot), max(robot.wet_weight, 0.0)
        lead = _usual_lead(robot) if self._settings.lead is None else self._settings.lead
        lags = slowest_lags(robot, "vent")[: len(shared.commands)]
        constants = robot.skeleton.bodies, robot.muscles.max_pressures, lags, weight, lead
        self._read = bind(
            take_in, self._servos, self._feet, *constants, self._bus.sensors, shared, then=(0.0, True)
        )
        for group in self.groups[:1]:  # Compile now, and not while the robot waits.
            group.vent(0.0)
        self.reset()

    def reset(self) -> None:
        """Forget every request. A bolted rig goes back to the pressures of its file, if that gives any."""
        muscles = self._robot.muscles
        self.set_stiffness(1.0)
        self._shared.commands[:] = self._shared.measured[:] = 0.0
        self._manual_goal: Array | None = None
        self._direct: Array | None = None
        if self._robot.settings.fixed_base and muscles.pressures.any():
            self._manual_goal = muscles.pressures.copy()
        self._stand()

    def _stand(self) -> None:
        """Start again from the standing pose, which is where the safety gate hands a robot over."""
        self._servos["target"], self._servos["step"] = self._robot.stand, 0.0
        self.restart()

    def restart(self) -> None:
        """Ease in again from the measured pressures, at the next tick."""
        self._time: float | None = None
        self._eased = 0.0

    @property
    def eased_in(self) -> bool:
        """Whether the ramp is over, and the guard holds nothing back."""
        return self._eased >= 1 and not any(group.ticks_short for group in self.groups)

    @property
    def vented(self) -> bool:
        return (
            not self._shared.commands.any()
            and self._shared.measured.max() <= self._robot.settings.monitor.vented_pressure
        )

    def set_stiffness(self, factor: float) -> None:
        """Ask for this many times each chain's stiffness in the file."""
        if not 0 <= factor <= 100:
            raise InputError(f"the stiffness is a factor from 0 to 100, not {factor}")
        for group in self.groups:
            group.set_stiffness(factor)

    def set_manual(self, pressures: Iterable[tuple[str, float]]) -> None:
        """Ask for these pressures, by channel, muscle, pair or group. All other channels go back to the targets."""
        muscles, pressures = self._robot.muscles, list(pressures)
        checked, goal = muscles.pressures_with(pressures), np.full(len(muscles.pressures), np.nan)
        for name, _ in pressures:
            goal[muscles.channels_of(name)] = checked[muscles.channels_of(name)]
        if self._manual_goal is not None and (np.isfinite(self._manual_goal) & np.isnan(goal)).any():
            self.restart()
        self._manual_goal = goal if pressures else None

    def set_direct(self, pressures: Array | None) -> None:
        """A controller's own pressures, with NaN for the other channels. They are manual ones, but are not ramped."""
        if self._direct is not None:
            self._shared.manual[np.isfinite(self._direct)] = math.nan
        self._direct = (
            None if pressures is None else np.clip(pressures, 0.0, self._robot.muscles.max_pressures)
        )

    @property
    def allocation(self) -> Allocation | None:
        """How the last request was met. There is none while the gate is not active."""
        if self._time is None:
            return None
        return Allocation(self._servos["target"].copy(), [group.allocation for group in self.groups])

    def update(
        self, sensors: Sensors, targets: Array, active: bool = True, moving_itself: bool = False
    ) -> Array:
        """The pressures. `targets` must be finite. A measurement that is NaN or None is done without."""
        self._load(sensors, targets)
        self.tick(active, moving_itself)
        return self._shared.commands.copy()

    def tick(self, active: bool, moving_itself: bool = False) -> None:
        """While the safety gate is not `active`, it asks for the pressures that there are.

        The gate's own controller is `moving_itself` between lying and standing, where the floor does not yet apply.
        """
        if not active:
            self.restart()
        dt = self._take_in(governed=not moving_itself)
        if active:
            self._slew_manual(dt)
            eased = self._eased = min(self._eased + dt / self._settings.ramp_time, 1.0)
            has_manual = self._manual_goal is not None or self._direct is not None
            for group in self.groups:
                group.update(dt, has_manual, eased, moving_itself)
        else:
            self._stand()
        self._bus.requests.muscle_pressures[:], self._bus.requests.given[MUSCLES] = (
            self._shared.commands,
            True,
        )

    def pin(self, pressures: Array) -> None:
        """Work around the channels that no longer obey, which have these pressures. NaN is a sound channel."""
        self._shared.pinned[:] = pressures

    def relieve(self, sensors: Sensors, targets: Array, held: Array) -> Array:
        """The `held` commands, lowered as far as the chains of the pinned channels need. It raises none.

        A chain that gives way all the same would only be thrashed, so its part of `held` is set to zero.
        """
        shared = self._shared
        shared.ceilings[:] = held
        self._load(sensors, targets)
        dt = self._take_in(governed=False)
        commands = held.copy()
        for group in self.groups:
            if not np.isfinite(shared.pinned[group.channels]).any():
                continue
            if np.abs(self._servos["error"][group.joints]).max() > _GIVEN_WAY:
                held[group.channels] = shared.commands[group.channels] = 0.0
            if held[group.channels].any():
                group.update(dt, has_manual=False, eased=1.0, moving_itself=True)
            commands[group.channels] = np.minimum(shared.commands, held)[group.channels]
        shared.ceilings[:] = self._robot.muscles.max_pressures
        return commands

    def vent(self, sensors: Sensors, targets: Array) -> Array:
        """The next commands on the way to no pressure, in an order that buckles nothing."""
        self._load(sensors, targets)
        dt = self._take_in(governed=False)
        for group in self.groups:
            group.vent(dt / self._settings.ramp_time)
        return self._shared.commands.copy()

    def _load(self, sensors: Sensors, targets: Array) -> None:
        self._bus.sensors.load(sensors)
        self._bus.requests.positions[:] = targets

    def _take_in(self, governed: bool) -> float:
        """Returns the time since the last tick."""
        last, self._time = self._time, self._bus.sensors.values.item(0)
        dt = 0.0 if last is None else min(max(self._time - last, 1e-4), 5 * CONTROL_PERIOD)
        self._shared.targets[:] = self._bus.requests.positions
        for group in self.groups:
            group.limit_targets(not governed, self._distrusts_targets)
        self._read(dt, governed)
        return dt

    def _slew_manual(self, dt: float) -> None:
        """At a restart, easing in is ramp enough."""
        manual, goal = self._shared.manual, self._manual_goal
        if goal is not None and self._eased == 0:
            manual[:] = goal
        elif goal is not None:
            last = np.where(np.isnan(manual), self._shared.commands, manual)
            step = self._robot.muscles.max_pressures * dt / self._settings.ramp_time
            manual[:] = np.minimum(np.maximum(goal, last - step), last + step)
        if self._direct is not None:
            np.copyto(manual, self._direct, where=np.isfinite(self._direct))


def _usual_lead(robot: Robot) -> float:
    valves = valve_table(robot)[: len(robot.muscles.channel_names)]
    return (
        float(np.median((valves["fill_response"] + valves["vent_response"]) / 2 + valves["delay"]))
        + 1.5 * CONTROL_PERIOD
    )


def _servo_records(robot: Robot) -> Records[Servo]:
    servos = zeros(Servo, len(robot.stand))
    servos["stand"], servos["lie"], servos["feedback"] = robot.stand, robot.lie, True
    servos["lower"], servos["upper"] = robot.skeleton.joints["lower"], robot.skeleton.joints["upper"]
    servos["guarded"] = robot.settings.controller.guard
    for leg in () if robot.settings.fixed_base else robot.legs:
        servos["walks"][list(leg.joints)] = True
    for name, chain in robot.chains.items():
        servos["feedback"][chain.joints] = robot.settings.controller.chains.get(name, ChainControl()).feedback
    return servos
