"""A group of chains that share valves, under control: its floor, its allocation, and its guarded way there."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Records
from bathypod.base.vectors import clamp
from bathypod.control.muscles.allocator import (
    LEG,
    MANUAL,
    NO_FLOOR,
    POSTURE,
    RECOVERY,
    Allocator,
    Ranking,
    Solution,
)
from bathypod.control.muscles.feedback import feed_back
from bathypod.control.muscles.governor import Governor, keep_holdable, limit_stretch, stretch_limits
from bathypod.control.muscles.path_guard import approach, guard_path, harmless_moves
from bathypod.control.muscles.tracking import NEAR, Servo, SharedArrays
from bathypod.control.muscles.tuning import tune
from bathypod.muscle.laws import volume_slope
from bathypod.robot.chains import Chain
from bathypod.robot.description import Robot
from bathypod.robot.routing import crossed_joints
from bathypod.robot.valves import ValveSpec, valve_table
from bathypod.settings.control import ChainControl
from bathypod.stability.model import ChainModel, chain_model, derivatives, margin_at, measure

MAX_GROUP_JOINTS = 16

_PLAY = 0.06
"""Radians."""
_DEFAULT_FLOOR, _DEFAULT_STIFFNESS = 0.05, 0.6
_LOAD_FLOOR = 0.2
"""Of the loads' stiffness. It is twice what the margin may lose if the muscles are a tenth off their model."""
_TORQUE_FLOOR = 0.4
"""Of the loads' torque, per radian. With such muscles, a chain sags by a quarter of a radian at most."""
_SPARE_STRENGTH = 0.15
_HOLDABLE = 0.85
"""The share of its spare margin that a leg must keep at a target, so that it may overshoot that."""
_GOAL_FILTER = 0.2
"""Seconds. The allocation can flip between answers of one torque, which sets quick modes ringing. So it is smoothed."""
_SETTLING = 0.1
"""Seconds of the ramp in which the allocation, which starts from any old answer, is not yet smoothed."""
_NEAR_STRETCH = 0.3
"""The share of its usual speed at which a chain makes for the end of a muscle's stretch, so as not to overshoot."""
_LEAST_FED = 0.8
"""A muscle keeps this share of its pressure, in case its joint does not move as it is told."""
_PATIENCE = 30
"""Ticks. Under the floor, every way up may first lead a little further down."""
_STRANDED = 150
_HEADROOM = 1.2
"""The allocation aims this far over the floor, which leaves the valves room to move along it."""


@dataclass(slots=True)
class ChainAllocation:
    """How one group's request was met."""

    name: str
    floor: float
    outcome: Solution
    """At the pressures that it is heading for."""
    waiting: bool
    """Whether the command stops short of those pressures, for the valves' way to stay safe."""
    held_back: bool
    """Whether its targets stop short of the posture that was asked for, since the muscles could not hold that."""

    @property
    def gave_up(self) -> list[str]:
        """In order of rank. A shortfall too small to matter is zero."""
        losses = {
            "margin": self.outcome.margin < self.floor,
            "manual pressure": self.outcome.manual_shortfall,
            "torque": self.outcome.torque_shortfall,
            "posture": self.held_back,
            "stiffness": self.outcome.stiffness_shortfall,
            "speed": self.waiting,
        }
        return [what for what, lost in losses.items() if lost]


def grouped_chains(robot: Robot) -> list[list[Chain]]:
    groups: list[list[Chain]] = []
    for chain in robot.chains.values():
        touching = [g for g in groups if any(np.isin(each.channels, chain.channels).any() for each in g)]
        groups = [g for g in groups if not any(g is other for other in touching)]
        groups.append([*(member for g in touching for member in g), chain])
    return groups


def check_chains(robot: Robot) -> None:
    """The guard needs each joint that a muscle crosses to be in exactly one chain."""
    counts = sum((chain.columns >= 0).astype(int) for chain in robot.chains.values()) + np.zeros(1, int)
    for muscle in robot.muscles.records:
        for joint in crossed_joints(muscle, robot.muscles.routes):
            if counts[joint] != 1:
                problem = f"to be controlled, '{robot.joint_names[joint]}' must be in one chain, not {counts[joint]}"
                raise robot.settings.error("chains", problem)
    for chains in grouped_chains(robot):
        if sum(len(chain.joints) for chain in chains) > MAX_GROUP_JOINTS:
            problem = f"the controller takes at most {MAX_GROUP_JOINTS} joints in chains that share valves"
            raise robot.settings.error(f"chains.{chains[0].name}", problem)


class GroupControl:
    def __init__(
        self, robot: Robot, chains: list[Chain], shared: SharedArrays, servos: Records[Servo]
    ) -> None:
        """Refuses a layout that no pressures make safe, and gains that would make it swing."""
        settings, self._shared, chain = robot.settings, shared, robot.joined(chains)
        self.name, self._guarded = chain.name, settings.controller.guard
        self._vented_pressure = settings.monitor.vented_pressure
        self.ticks_short, self._settled = 0, min(_SETTLING / settings.controller.ramp_time, 1.0)
        walks = bool(servos["walks"][chain.joints].any())
        model, seen = self._model, self._seen = [
            chain_model(robot, chain, play=_PLAY, walks=not settings.fixed_base) for _ in range(2)
        ]
        self.joints, self.channels, self._governed = model.joints, model.channels, self._guarded and not walks
        shortest = np.zeros(len(model.muscles))
        self._measure = bind(_measure_both, model, seen, shortest, shared, walks)
        self._measure()
        self._longest, self._stops_short = stretch_limits(model, walks), False
        self._limit_targets, self._limit_goals = (
            bind(limit_stretch, model, self._longest, servos, shared, each)
            for each in (shared.targets, servos["goal"])
        )
        self.allocator = Allocator(model, shortest, shared, settings.controller.pretension)
        best = self.best = margin_at(model, self.allocator.safest)

        given = [settings.controller.chains.get(each.name, ChainControl()) for each in chains]
        loading = np.linalg.norm(model.passive_hessian - np.diag(robot.springs["stiffness"][chain.joints]), 2)
        carried = 0.0 if walks else np.abs(model.passive_gradient).max()
        wanted = _DEFAULT_FLOOR * abs(best) + max(_LOAD_FLOOR * loading, _TORQUE_FLOOR * carried)
        default_floor = float(min(wanted, 0.6 * abs(best)))
        self.floor = max(each.floor or default_floor for each in given)
        self.stiffness = np.repeat(
            [
                _DEFAULT_STIFFNESS * max(best, 0) if each.stiffness is None else each.stiffness
                for each in given
            ],
            [len(each.joints) for each in chains],
        )
        self._firm = np.maximum(self.stiffness, _DEFAULT_STIFFNESS * best)
        self.set_stiffness(1.0)
        if self._guarded:
            self._check_layout(robot, chains[0].name, 0.0 if given[0].floor else _LOAD_FLOOR * loading)

        servos["most_integral"][chain.joints] = NEAR * np.maximum(self.stiffness, self.floor)
        program = self.allocator.program
        self._feedback = tune(robot, chains, chain, servos, self._usual_hessians(), self.floor, best)
        self._damps = (servos["feedback"] & ~servos["tuned"])[chain.joints].any()
        self._feed_back = bind(
            feed_back, self._feedback, model, seen, program, servos, shared, then=(0.0, True)
        )
        self._has_posture = not servos["walks"][chain.joints].all()
        self._governor = Governor(self.allocator, self._feedback, servos, shared, settings.gait.posture_rate)
        least, safest = self.floor + _HOLDABLE * (best - self.floor), self.allocator.safest
        self._keep_holdable = bind(keep_holdable, model, safest, least, robot.stand, shared, shared.targets)
        valves, ambient = valve_table(robot)[model.channels], ATMOSPHERE + settings.seabed_pressure
        self._deadbands = valves["deadband"]
        self._feed_motion = bind(_feed_motion, model, valves, ambient, servos, shared) if walks else None
        self._approach = bind(
            approach,
            model,
            shared.measured,
            shared.start,
            shared.goals,
            shared.commands,
            then=(0.0, 0.0, True),
        )

    def _check_layout(self, robot: Robot, name: str, needed: float) -> None:
        settings, best, model = robot.settings, self.best, self._model
        if best <= 1e-9 * self.allocator.program.scales[1].max():
            raise settings.error(
                f"chains.{name}",
                f"no pressures keep it from buckling: the best that were found leave a margin of {best:z.3g} N m/rad. "
                "It needs short muscles with a larger offset, or less load; see `bathypod stability`",
            )
        if best < _HEADROOM * self.floor:
            raise settings.error(
                f"controller.chains.{name}.floor",
                f"the best margin is {best:.3g} N m/rad, so this can be {best / _HEADROOM:.3g} at most",
            )
        if settings.fixed_base and best < needed:
            raise settings.error(
                f"chains.{name}",
                f"it is too near buckling: its best margin is {best:.3g} N m/rad, and its loads call for {needed:.3g} "
                "in case the muscles are a tenth off their model. Give it stronger short muscles or less load, "
                f"or if you trust the model, a controller.chains.{name}.floor",
            )
        if settings.fixed_base:
            self._shared.torques[model.joints] = _SPARE_STRENGTH * model.passive_gradient
            held = self.allocator.allocate(RECOVERY, _HEADROOM * self.floor)
            self._shared.torques[model.joints] = 0.0
            if held.torque_shortfall or held.margin < self.floor:
                raise settings.error(
                    f"chains.{name}",
                    f"its muscles cannot hold the standing pose with {_SPARE_STRENGTH:.0%} to spare: that lacks "
                    f"{held.torque_shortfall:.3g} N m, at a margin of {held.margin:.3g} N m/rad for a floor of "
                    f"{self.floor:.3g}. Give it stronger muscles, less load, or a `stand` that it can hold",
                )

    def _usual_hessians(self) -> Array:
        """In the standing pose: at the file's stiffness, and at the safest pressures."""
        allocator, hessians = self.allocator, np.zeros((2, *self._model.passive_hessian.shape))
        for _ in range(3):
            allocator.allocate(RECOVERY, _HEADROOM * self.floor)
        for pressures, hessian in zip((allocator.program.previous, allocator.safest), hessians, strict=True):
            derivatives(self._model, pressures, np.zeros(len(hessian)), hessian)
        return hessians

    def limit_targets(self, moving_itself: bool, distrusted: bool) -> None:
        """Keep the targets within the muscles' stretch, and `distrusted` ones where they could be held.

        A chain that does not walk has its governor for that, but for while the gate moves it.
        """
        self._stops_short = False
        if self._guarded and (moving_itself or not self._governed):
            self._stops_short = distrusted and not moving_itself and self._keep_holdable()
            self._stops_short |= self._limit_targets()

    def set_stiffness(self, factor: float) -> None:
        self.allocator.program.wanted[1] = self._wanted = factor * self.stiffness

    def update(self, dt: float, has_manual: bool, eased: float, moving_itself: bool) -> None:
        """Allocate the shared torques, and move the commands as far towards the answer as is safe."""
        self._measure()
        shared, channels, allocator = self._shared, self._model.channels, self.allocator
        reserve, pushed, astray, crippled = self._feed_back(
            dt, 0 < self.ticks_short < _PATIENCE and eased >= 1
        )
        floor, reserve = (_HEADROOM * self.floor, reserve) if self._guarded else (NO_FLOOR, 0.0)
        has_manual = has_manual and bool(np.isfinite(shared.manual[channels]).any())
        # A chain that has strayed is brought back, however stable it is where it lies.
        if has_manual and self._governed and not (moving_itself or astray):
            self._governor.follow_manual(floor)
        is_calm = (
            self._governed and eased >= self._settled and not (pushed or astray or crippled or moving_itself)
        )
        blend = dt / (dt + _GOAL_FILTER) if is_calm else 1.0
        if self._feed_motion:  # A leg that is soft, to save air, must be firm to get up and to lie down.
            allocator.program.wanted[1] = self._firm if moving_itself else self._wanted
        ranking = self._ranking(has_manual, astray, crippled)
        outcome = allocator.allocate(ranking, floor, reserve, has_manual, blend)
        if self._damps or is_calm:
            allocator.damp()
        if self._feed_motion and not (has_manual or crippled):
            self._feed_motion()
        # The way to a goal that is itself under the floor must stay open.
        least = min(self.floor, outcome.margin - (_HEADROOM - 1) * self.floor) if self._guarded else NO_FLOOR
        if ranking is LEG and eased >= 1 and not moving_itself:
            least = min(least, 0.0)  # A leg that waited to keep its floor would miss its step.
        # A leg that lies on the ground is judged as if it bore its load, and so may find no safe way up at all.
        least = NO_FLOOR if self._feed_motion and moving_itself and self.ticks_short > _STRANDED else least
        short = self._approach(
            eased, least, eased >= 1 and not moving_itself and self.ticks_short < _PATIENCE
        )
        pace = _NEAR_STRETCH if self._governed and not moving_itself and self._limit_goals() else 1.0
        held_back = self._has_posture and self._governor.step(
            0.0 if short else pace * eased * dt, outcome.margin
        )
        self.ticks_short = self.ticks_short + 1 if short else 0
        self._last = outcome, short, held_back or self._stops_short

    def _ranking(self, has_manual: bool, astray: bool, crippled: bool) -> Ranking:
        if self._governed or crippled:
            return RECOVERY if astray or crippled else POSTURE
        if has_manual and not (self._guarded and (self._seen.lengths > self._longest).any()):
            return MANUAL
        return LEG

    @property
    def allocation(self) -> ChainAllocation:
        """Of the last `update`."""
        return ChainAllocation(self.name, self.floor, *self._last)

    def vent(self, share: float) -> None:
        """Lower by `share` of their ratings the channels that take no margin with them, or else all.

        Where the guard finds no way on, though every valve has followed, all go down in proportion.
        """
        self._measure()
        model, shared = self._seen, self._shared
        last, measured = shared.commands[model.channels], shared.measured[model.channels]
        # What is left in a vented channel is a sensor's offset, and must not hold the others up.
        measured[(last == 0) & (measured <= self._vented_pressure)] = 0.0
        present, empty, command = np.maximum(measured, last), np.zeros(len(last)), np.zeros(len(last))
        first = harmless_moves(model, present, empty) & (present > 0)
        goal = np.where(first, 0.0, last) if first.any() else empty
        furthest = ((last - goal) / model.ratings).max()
        goal = goal if furthest <= share else last + (goal - last) * share / furthest
        floor = min(margin_at(model, empty), 0.0) - 1e-9 * self.floor if self._guarded else NO_FLOOR
        guard_path(model, measured, last, goal, floor, False, command)
        is_blocked = (last - command).sum() < 0.1 * (last - goal).sum()
        if is_blocked and (measured - last <= self._vented_pressure + self._deadbands).all():
            # Where force is linear in pressure the margin is concave, so on the way to zero it is least at one end.
            command = last * max(1 - share / (last / model.ratings).max(), 0.0)
        shared.commands[model.channels] = command


@kernel
def _measure_both(
    working: ChainModel, seen: ChainModel, shortest: Array, shared: SharedArrays, walks: bool
) -> None:
    """`shortest` is the length at which each muscle is to be taut. A leg is knocked off its targets at every step."""
    measure(working, shared.working_angles, shared.working_frames, shared.up)
    measure(seen, shared.seen_angles, shared.seen_frames, shared.up)
    for index in range(len(shortest)):
        shortest[index] = min(working.lengths[index], seen.lengths[index] if walks else np.inf)


@kernel
def _feed_motion(
    model: ChainModel,
    valves: Records[ValveSpec],
    ambient: float,
    servos: Records[Servo],
    shared: SharedArrays,
) -> None:
    """A regulator passes air only while it is off its command. So ask for that much more of a muscle that swells."""
    for index, muscle in enumerate(model.muscles):
        valve, place, speed = valves[muscle["channel"]], model.channels[muscle["channel"]], 0.0
        for column, joint in enumerate(model.joints):
            speed += model.moment_arms[index, column] * servos[joint]["target_rate"]
        swelling = volume_slope(muscle, model.lengths[index]) * speed / valve["volume"]
        lag = valve["fill_response"] if swelling > 0 else valve["vent_response"]
        goal = shared.goals[place] + lag * swelling * (shared.goals[place] + ambient)
        shared.goals[place] = clamp(goal, _LEAST_FED * shared.goals[place], shared.ceilings[place])
