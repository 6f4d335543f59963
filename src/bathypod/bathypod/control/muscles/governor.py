"""Moves a chain's targets towards the posture that was asked for, as far and as fast as its muscles can hold it."""

import math
from typing import TypedDict

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.records import Array, Indices, Records, zeros
from bathypod.base.vectors import clamp
from bathypod.control.muscles.allocator import Allocator, Program
from bathypod.control.muscles.feedback import PUSHED, Feedback, FeedbackState, stiffness_of
from bathypod.control.muscles.tracking import NEAR, Servo, SharedArrays
from bathypod.robot.kinematics import place_bodies
from bathypod.stability.model import UP, ChainModel, margin_at, measure


class GovernorState(TypedDict):
    pace: float  # From 1 when the targets advance freely to -1 when they retreat.
    caution: float  # The share of that pace which is held back.
    asked: float  # A checksum, which shows a new request.
    reach: float  # How far from `stand` the targets may go for this request.
    at_rest: float  # For how long it has been still at its targets.
    upset: bool
    unsafe_for: float  # How long the targets have spent where no pressures reach the floor.
    suspect: float  # For how much longer another upset would be blamed on the posture.
    retrying: bool  # Whether it has given way once for this request, and now goes slowly.


_MOST_SAG = 0.02
"""Radians. The targets go no further once the torque that is lacking would bend a joint this far."""
_LINEAR, _LEAST_BEND = 0.1, 1e-3
"""Radians: over the first a chain is taken to be linear, and less than the second is rounding."""
_HALVINGS, _SWEEPS = 8, 20
_OVERSHOOT, _LEG_OVERSHOOT = 0.01, 0.05
"""Radians by which each joint may pass its target before a muscle is overstretched."""
_PROVEN = 1.0
"""A posture that has been held for this many seconds is not to blame for a later upset."""
_SUSPECT = 10.0
"""Unless that comes within this many seconds of the last."""
_HUNTING = 0.2
"""Seconds. Where a muscle goes slack the margin drops at a stroke, and the targets would hunt across that edge."""
_SECOND_TRY = 0.05
"""The share of the usual speed. The integral then keeps up with the error of the muscle model."""


class Governor:
    def __init__(
        self,
        allocator: Allocator,
        feedback: Feedback,
        servos: Records[Servo],
        shared: SharedArrays,
        rate: float,
    ) -> None:
        self._allocator, self._feedback, self._servos, self._shared = allocator, feedback, servos, shared
        self._joints, state = allocator.model.joints, zeros(GovernorState)
        state["asked"] = np.nan
        self.step = bind(
            _step, state, feedback.loop, self._joints, allocator.program, servos, rate, then=(0.0, 0.0)
        )
        """Call after each allocation, with the time step and the margin. Says whether it holds the targets back."""

    def follow_manual(self, aim: float) -> None:
        """Set the goals to where the manual pressures will put the joints, as far as they leave the margin `aim`.

        The other channels pull towards the posture that was asked for. If they can get there, that stays the goal.
        """
        servos, joints, torques = self._servos, self._joints, self._shared.torques
        stiffness, steady = stiffness_of(self._feedback), torques[joints]
        way = servos["asked"][joints] - servos["target"][joints]
        way *= _LINEAR / max(np.abs(way).max(), _LINEAR)
        torques[joints] += stiffness @ way
        margin, forced = self._allocator.try_manual()
        torques[joints] = steady
        bend = min(max(margin / aim, 0.0), 1.0) * np.linalg.solve(stiffness, forced)
        if np.abs(bend).max() > _LEAST_BEND:
            limits = servos["lower"][joints], servos["upper"][joints]
            servos["goal"][joints] = np.clip(servos["target"][joints] + way + bend, *limits)


@kernel
def _step(
    states: Records[GovernorState],
    loops: Records[FeedbackState],
    joints: Indices,
    program: Program,
    servos: Records[Servo],
    rate: float,
    dt: float,
    margin: float,
) -> bool:
    """The targets go back towards `stand` while torque or margin is lacking, or the joints are not keeping up.

    A step is slow beside the slowest mode, so that it starts no swing.
    """
    state, floor, sag, error = states[0], loops[0]["floor"], 0.0, 0.0
    for row, place in enumerate(joints):
        sag = max(sag, abs(program.wanted[0, row] - program.values[0, row]) / max(margin, floor))
        error = max(error, abs(servos[place]["error"]))
    pace = clamp(min(1 - sag / _MOST_SAG, 2 - error / PUSHED, 10 * (margin / floor - 1.1)), -1.0, 1.0)
    # One that gave way with margin to spare was only moved too quickly, and gets a second try.
    has_spare = margin - loops[0]["bend_loss"] > 4 * floor
    if state["reach"] < np.inf and state["at_rest"] >= _PROVEN and has_spare and not state["retrying"]:
        state["reach"], state["at_rest"], state["retrying"] = np.inf, 0.0, True
    state["unsafe_for"] += dt if margin < floor else 0.0
    share, distance, held_back = _share_in_reach(state, joints, servos, error), 0.0, False
    dt = 0.0 if loops[0]["unproven"] > 0 else dt
    for place in joints:
        servo = servos[place]
        goal = servo["stand"] + (share if pace > 0 else 0.0) * (servo["goal"] - servo["stand"])
        servo["step"] = 0.0 if servo["walks"] else goal - servo["target"]
        distance = max(distance, abs(servo["step"]))
        held_back |= (
            not servo["walks"] and abs(servo["asked"] - (servo["target"] if pace < 0.5 else goal)) > _MOST_SAG
        )
    if state["at_rest"] < _PROVEN:
        state["at_rest"] = state["at_rest"] + dt if distance < _MOST_SAG and error < PUSHED else 0.0
    state["suspect"] = _SUSPECT if state["upset"] else state["suspect"] - dt
    # At the edge of what the muscles can hold, each reversal shortens the steps, until the targets rest there.
    boldness = (1 - state["caution"]) * (0.3 if pace * state["pace"] < 0 else 1 + 3 * dt)
    state["caution"], state["pace"] = 1 - clamp(boldness, 1e-3, 1.0), pace
    usual = min(rate, min(distance + _MOST_SAG, _LINEAR) / loops[0]["smoothing"])
    speed = (
        abs(pace)
        * (1 - state["caution"])
        * usual
        * (_SECOND_TRY if state["retrying"] and pace > 0 and share == 1 else 1.0)
    )
    for place in joints:
        servos[place]["step"] *= min(1.0, speed * dt / max(distance, 1e-12))
    return held_back


@kernel
def _share_in_reach(state: GovernorState, joints: Indices, servos: Records[Servo], error: float) -> float:
    """Of the way from `stand` to the goals. A chain that gave way on its way there is not taken as far again."""
    asked = bent = furthest = 0.0
    for place in joints:
        servo = servos[place]
        asked += (place + 1) * servo["asked"]
        bent = max(bent, abs(servo["target"] - servo["stand"]))
        furthest = max(furthest, abs(servo["goal"] - servo["stand"]))
    if asked != state["asked"]:
        state["asked"], state["reach"], state["at_rest"] = asked, np.inf, 0.0
        state["retrying"], state["unsafe_for"] = False, 0.0
    if state["unsafe_for"] > _HUNTING and bent > _LINEAR:
        state["reach"], state["unsafe_for"] = min(state["reach"], 0.9 * bent), 0.0
    is_to_blame = state["at_rest"] < _PROVEN or state["suspect"] > 0
    if error > NEAR and bent > _LINEAR and not state["upset"] and is_to_blame:
        state["reach"] = min(state["reach"], 0.7 * bent)
    if bent > state["reach"] + _MOST_SAG:  # The way back calls for no caution.
        state["caution"] = 0.0
    state["upset"] = error > (PUSHED if state["upset"] else NEAR)
    return min(state["reach"] / max(furthest, 1e-12), 1.0)


@kernel
def keep_holdable(
    model: ChainModel, pressures: Array, least: float, stand: Array, shared: SharedArrays, targets: Array
) -> bool:
    """Draw a leg's `targets` towards `stand`, until these `pressures` would leave it the margin `least` there.

    A leg must move too quickly for the governor, and no pressures hold one that is nearly straight under its load.
    Returns whether it moved them.
    """
    angles, safe, unsafe, share = shared.working_angles, 0.0, 1.0, 1.0
    for _ in range(_HALVINGS):
        for joint in model.joints:
            angles[joint] = stand[joint] + share * (targets[joint] - stand[joint])
        place_bodies(model.parts.bodies, angles, shared.working_frames)
        measure(model, angles, shared.working_frames, UP)
        safe, unsafe = (share, unsafe) if margin_at(model, pressures) >= least else (safe, share)
        if safe == 1:
            return False
        share = (safe + unsafe) / 2
    for joint in model.joints:
        targets[joint] = stand[joint] + safe * (targets[joint] - stand[joint])
    return True


def stretch_limits(model: ChainModel, walks: bool) -> Array:
    """The length that each muscle may have at a target, which leaves room to overshoot that.

    The `model` is measured in the standing pose, which is always allowed.
    """
    rated = model.muscles["rest_length"] * (1 + model.muscles["max_stretch"])
    return np.maximum(
        rated - (_LEG_OVERSHOOT if walks else _OVERSHOOT) * np.abs(model.moment_arms).sum(axis=1),
        model.lengths,
    )


@kernel
def limit_stretch(
    model: ChainModel, longest: Array, servos: Records[Servo], shared: SharedArrays, targets: Array
) -> bool:
    """Move the `targets` to the nearest at which no muscle is over its `longest`, and say whether they moved.

    It projects them onto each muscle's limit in turn. The lengths are linear about the working posture, and so
    become exact as the chain arrives.
    """
    for sweep in range(_SWEEPS):
        is_within = True
        for index, arms in enumerate(model.moment_arms):
            excess, squares = model.lengths[index] - longest[index], 0.0
            for column, joint in enumerate(model.joints):
                target = clamp(targets[joint], servos[joint]["lower"], servos[joint]["upper"])
                excess += arms[column] * (target - shared.working_angles[joint])
                squares += arms[column] ** 2
            if excess > _LEAST_BEND * math.sqrt(squares) > 0:
                is_within = False
                for column, joint in enumerate(model.joints):
                    target = clamp(targets[joint], servos[joint]["lower"], servos[joint]["upper"])
                    targets[joint] = target - arms[column] * excess / squares
        if is_within:
            return sweep > 0
    return True
