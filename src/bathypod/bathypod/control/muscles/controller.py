"""The muscle-pressure controller: joint targets and a stiffness in, safe pressures out.

It finds the pressures at which the muscles would balance the loads at the targets. Their own stiffness then
pulls the joints there with no lag, and feedback makes up the rest.
"""

import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.errors import InputError
from bathypod.base.records import Array, Records, zeros
from bathypod.base.stages import Stage, run_once
from bathypod.base.vectors import clamp, quaternion_rotation, store, vector
from bathypod.control.muscles.chains import ChainAllocation, GroupControl, check_chains, grouped_chains
from bathypod.control.muscles.group import LOSSES
from bathypod.control.muscles.tracking import (
    Channel,
    ControllerState,
    Foot,
    Posture,
    Servo,
    Shared,
    add_support,
    foot_records,
    track,
)
from bathypod.devices.bus import MUSCLES, Bus, build_bus
from bathypod.devices.signals import CONTROL_PERIOD, Sensors
from bathypod.robot.description import Robot
from bathypod.robot.kinematics import Body, body_frames, place_bodies
from bathypod.settings.control import ChainControl
from bathypod.stability.model import UP

_GIVEN_WAY = 0.4
"""A chain has given way once a joint is this many radians from its target."""


@dataclass(slots=True)
class Allocation:
    """How the last request was met."""

    targets: Array
    """These are the `held_targets`."""
    chains: list[ChainAllocation]


class MuscleController:
    """Its `stages` work on a loop's bus. `update` takes a tick's measurements instead.

    The safety gate has one of its own, which it tells to `move`, `relieve` or `vent` by the sensors on its bus.
    """

    def __init__(self, robot: Robot, bus: Bus | None = None, direct: Array | None = None) -> None:
        """A user's controller keeps its own pressures in `direct`, with NaN for the other channels.

        They are manual ones, but are not ramped. Its targets are distrusted, as they were not fitted to the legs.
        """
        self._robot, self._bus = robot, bus or build_bus(robot)
        shared, groups = _prepared(robot)
        unchanging = {
            id(model.parts): model.parts
            for group in groups
            for model in (group.arrays.working, group.arrays.seen)
        }
        shared, self.groups = deepcopy((shared, groups), unchanging)
        self._shared = shared
        self._state, self._channels = shared.state, shared.channels
        self._state["distrusts_targets"] = direct is not None
        direct = np.full(len(shared.channels), math.nan) if direct is None else direct
        self.given_up = np.zeros((len(groups), len(LOSSES)), bool)
        """For each group, whether it gave up each of the `LOSSES` at the last tick."""
        self.held_targets = shared.targets
        """Those of the last tick, which may still be on their way to those that it was given."""
        for group, row in zip(self.groups, self.given_up, strict=True):
            group.connect(shared, row)
        feet = foot_records(robot, shared.seen.frames)
        self._taking_in = [
            Stage(bind(_begin_tick, self._bus, shared)),
            *(group.limit for group in self.groups),
            Stage(bind(_take_in, self._bus, shared, feet, robot.skeleton.bodies, direct)),
        ]
        self.stages = [
            *self._taking_in,
            *(group.update for group in self.groups),
            Stage(bind(_send, self._bus, shared, direct)),
        ]
        self.reset()

    def reset(self) -> None:
        """Forget every request. A bolted rig goes back to the pressures of its file, if that gives any."""
        pressures, channels, servos = self._robot.muscles.pressures, self._channels, self._shared.servos
        follows_file = (
            self._robot.settings.fixed_base and pressures.any() and not self._state["distrusts_targets"]
        )
        channels["manual_goal"] = pressures if follows_file else math.nan
        channels["command"] = channels["measured"] = servos["step"] = 0.0
        servos["target"] = servos["stand"]
        self.set_stiffness(1.0)
        self.restart()

    def restart(self) -> None:
        """Ease in again from the measured pressures, at the next tick."""
        self._state["time"], self._state["eased"] = math.nan, 0.0

    @property
    def eased_in(self) -> bool:
        """Whether the ramp is over, and the guard holds nothing back."""
        return self._state["eased"].item() >= 1 and not any(group.is_waiting for group in self.groups)

    @property
    def vented(self) -> bool:
        channels, limit = self._channels, self._robot.settings.monitor.vented_pressure
        return not channels["command"].any() and channels["measured"].max() <= limit

    def set_stiffness(self, factor: float) -> None:
        """Ask for this many times each chain's stiffness in the file."""
        if not 0 <= factor <= 100:
            raise InputError(f"the stiffness is a factor from 0 to 100, not {factor}")
        self._state["stiffness"] = factor

    def set_manual(self, pressures: Iterable[tuple[str, float]]) -> None:
        """Ask for these pressures, by channel, muscle, pair or group. All other channels go back to the targets."""
        muscles, pressures = self._robot.muscles, list(pressures)
        checked, goal = muscles.pressures_with(pressures), np.full(len(muscles.pressures), np.nan)
        for name, _ in pressures:
            goal[muscles.channels_of(name)] = checked[muscles.channels_of(name)]
        if (np.isfinite(self._channels["manual_goal"]) & np.isnan(goal)).any():
            self.restart()
        self._channels["manual_goal"] = goal

    @property
    def allocation(self) -> Allocation | None:
        """How the last request was met. There is none while the gate is not active."""
        if math.isnan(self._state["time"].item()):
            return None
        return Allocation(self.held_targets.copy(), [group.allocation for group in self.groups])

    def update(self, sensors: Sensors, targets: Array, active: bool = True) -> Array:
        """Return the pressures for finite `targets`. A measurement that is NaN or None is done without.

        While the safety gate is not `active`, it asks for the pressures that there are.
        """
        self._bus.sensors.load(sensors)
        self._run(self.stages, targets, active, moving_itself=False)
        return self._channels["command"].copy()

    def move(self, targets: Array) -> Array:
        """Return the pressures for a pose between lying and standing, where the floor does not yet apply."""
        self._run(self.stages, targets)
        return self._channels["command"].copy()

    def pin(self, pressures: Array | float) -> None:
        """Work around the channels that no longer obey, which have these pressures. NaN is a sound channel."""
        self._channels["pinned"] = pressures

    def relieve(self, targets: Array, held: Array) -> Array:
        """Return the `held` commands, lowered as far as the chains of the pinned channels need. It raises none.

        A chain that gives way all the same would only be thrashed, so its part of `held` is set to zero.
        """
        channels, commands = self._channels, held.copy()
        channels["ceiling"] = held
        self._run(self._taking_in, targets)
        self._state["eased"], channels["manual"] = 1.0, math.nan
        for group in self.groups:
            if not np.isfinite(channels["pinned"][group.channels]).any():
                continue
            if np.abs(self._shared.servos["error"][group.joints]).max() > _GIVEN_WAY:
                held[group.channels] = channels["command"][group.channels] = 0.0
            if held[group.channels].any():
                run_once([group.update])
            commands[group.channels] = np.minimum(channels["command"], held)[group.channels]
        self._state["eased"], channels["ceiling"] = 0.0, channels["rating"]
        return commands

    def vent(self, targets: Array) -> Array:
        """Return the next commands on the way to no pressure, in an order that buckles nothing."""
        eased = self._state["eased"].item()
        self._run(self._taking_in, targets)
        self._state["eased"] = eased  # Venting is no part of the ramp.
        for group in self.groups:
            group.vent()
        return self._channels["command"].copy()

    def _run(
        self, stages: list[Stage], targets: Array, active: bool = True, moving_itself: bool = True
    ) -> None:
        self._bus.requests.positions[:], self._bus.status["active"] = targets, active
        self._state["moving_itself"] = moving_itself
        run_once(stages)


@kernel
def _begin_tick(bus: Bus, shared: Shared) -> bool:
    """Without finite targets there is no tick, and so no request."""
    state, now = shared.state[0], bus.sensors.body[0]["time"]
    state["has_targets"], state["active"] = True, bus.status[0]["active"]
    for joint, target in enumerate(bus.requests.positions):
        shared.targets[joint] = target
        state["has_targets"] &= math.isfinite(target)
    if state["has_targets"]:
        restarts = math.isnan(state["time"]) or not state["active"]
        state["dt"] = 0.0 if restarts else clamp(now - state["time"], 1e-4, 5 * CONTROL_PERIOD)
        state["time"] = now
    return False


@kernel
def _take_in(bus: Bus, shared: Shared, feet: Records[Foot], bodies: Records[Body], direct: Array) -> bool:
    """Share this tick's pressures and postures, and the torques that carry the robot."""
    state, sensors, seen, working = shared.state[0], bus.sensors, shared.seen, shared.working
    if not state["has_targets"]:
        return False
    for index, channel in enumerate(shared.channels):
        _read_channel(channel, state, sensors.pressures[index], direct[index])
    state["eased"] = min(state["eased"] + state["dt"] / state["ramp_time"], 1.0)
    q = sensors.body[0]["orientation"]
    store(state["up"], UP if math.isnan(q[0]) else quaternion_rotation(q[0], q[1], q[2], q[3])[2])
    track(shared, sensors.positions, sensors.velocities)
    place_bodies(bodies, seen.angles, seen.frames)
    place_bodies(bodies, working.angles, working.frames)
    add_support(feet, bodies, working.frames, vector(state["up"]), state["weight"], shared.servos)
    return False


@kernel
def _read_channel(channel: Channel, state: ControllerState, reading: float, direct: float) -> None:
    """Take a channel's pressure, and ramp its manual one. One that is not measured is taken to follow its commands."""
    dt, last = state["dt"], channel["measured"]
    guess = last + (channel["command"] - last) * dt / (dt + channel["lag"])
    channel["measured"] = max(reading if math.isfinite(reading) else guess, 0.0)
    if dt == 0:
        channel["start"] = channel["command"] = min(channel["measured"], channel["rating"])
    goal, step = channel["manual_goal"], channel["rating"] * dt / state["ramp_time"]
    if math.isfinite(direct):
        channel["manual"] = clamp(direct, 0.0, channel["rating"])
    elif math.isnan(goal) or state["eased"] == 0:  # At a restart, easing in is ramp enough.
        channel["manual"] = goal
    else:
        last = channel["command"] if math.isnan(channel["manual"]) else channel["manual"]
        channel["manual"] = clamp(goal, last - step, last + step)


@kernel
def _send(bus: Bus, shared: Shared, direct: Array) -> bool:
    """Make the request. An infinite `direct` pressure goes on as NaN, for the gate to stop on."""
    state = shared.state[0]
    bus.requests.given[MUSCLES] = state["has_targets"]
    if state["has_targets"]:
        for index, channel in enumerate(shared.channels):
            bus.requests.muscle_pressures[index] = (
                math.nan if math.isinf(direct[index]) else channel["command"]
            )
        for joint, servo in enumerate(shared.servos):
            shared.targets[joint] = servo["target"]
    # The gate will hand the robot over in its standing pose.
    if state["has_targets"] and not state["active"]:
        state["time"], state["eased"] = math.nan, 0.0
        for servo in shared.servos:
            servo["target"], servo["step"] = servo["stand"], 0.0
    return False


@lru_cache(maxsize=1)
def _prepared(robot: Robot) -> tuple[Shared, list[GroupControl]]:
    """Set a robot's controller up once, for its gate and all its environments to copy."""
    check_chains(robot)
    shared, groups = _standing(robot), grouped_chains(robot)
    return shared, [GroupControl(robot, chains, shared) for chains in groups if len(chains[0].muscles)]


def _standing(robot: Robot) -> Shared:
    settings, count = robot.settings.controller, len(robot.muscles.channel_names)
    state, channels, valves = zeros(ControllerState), zeros(Channel, count), robot.valves.specs[:count]
    usual_lag = np.median((valves["fill_response"] + valves["vent_response"]) / 2 + valves["delay"])
    state["lead"] = usual_lag + 1.5 * CONTROL_PERIOD if settings.lead is None else settings.lead
    state["ramp_time"], state["weight"], state["up"] = settings.ramp_time, max(robot.wet_weight, 0.0), UP
    channels["rating"] = channels["ceiling"] = robot.muscles.max_pressures
    channels["lag"] = robot.valves.slowest_vent[:count]
    channels["manual"] = channels["pinned"] = math.nan
    seen, working = (
        Posture(robot.stand.copy(), body_frames(robot.skeleton.bodies, robot.stand)) for _ in range(2)
    )
    return Shared(state, _servo_records(robot), channels, robot.stand.copy(), seen, working)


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
