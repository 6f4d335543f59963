"""Moves a chain's targets towards the posture that was asked for, as far and as fast as its muscles can hold it."""

import math
from typing import TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Indices, Records
from bathypod.base.vectors import clamp, fill
from bathypod.control.muscles.allocator import MANUAL, NO_FLOOR, allocate
from bathypod.control.muscles.feedback import PUSHED, Feedback, FeedbackState
from bathypod.control.muscles.program import Program
from bathypod.control.muscles.quadratic import inner
from bathypod.control.muscles.tracking import NEAR, Servo, Shared
from bathypod.robot.kinematics import place_some
from bathypod.stability.model import UP, ChainModel, margin_at, measure


class Governor(TypedDict):
    rate: float  # The most at which a target moves, in rad/s.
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
"""The targets go no further once the torque that is lacking would bend a joint by this many radians."""
_LINEAR, _LEAST_BEND = 0.1, 1e-3
"""A chain is taken to be linear over the first of these, in radians, and less than the second is rounding."""
_HALVINGS, _SWEEPS = 8, 20
_OVERSHOOT, _LEG_OVERSHOOT = 0.01, 0.05
"""Each joint may pass its target by this many radians before a muscle is overstretched."""
_PROVEN, _SUSPECT = 1.0, 10.0
"""A posture that has been held for the first of these, in seconds, is not to blame for a later upset, unless that
comes within the second of the last one."""
_HUNTING = 0.2
"""Where a muscle goes slack the margin drops at a stroke. Targets may hunt across that edge for this many seconds."""
_SECOND_TRY = 0.05
"""At this share of the usual speed, the integral keeps up with the error of the muscle model."""


@kernel
def follow_manual(
    model: ChainModel, program: Program, feedback: Feedback, shared: Shared, aim: float
) -> None:
    """Set the goals to where the manual pressures will put the joints, as far as they leave the margin `aim`.

    The other channels pull towards the posture that was asked for. If they can get there, that stays the goal.
    """
    way, forced, bend, longest = feedback.work[0], feedback.work[1], feedback.work[2], _LINEAR
    for place in model.joints:
        longest = max(longest, abs(shared.servos[place]["asked"] - shared.servos[place]["target"]))
    for row, place in enumerate(model.joints):
        servo = shared.servos[place]
        way[row] = (servo["asked"] - servo["target"]) * _LINEAR / longest
        program.torques[row]["wanted"] = servo["torque"]
    for springs in feedback.springs:
        for row, torque in enumerate(program.torques):
            torque["wanted"] += springs[row] * inner(springs, way)
    share = clamp(allocate(model, program, shared.channels, MANUAL, NO_FLOOR, 0.0) / aim, 0.0, 1.0)
    for row, torque in enumerate(program.torques):
        forced[row] = share * (torque["value"] - torque["wanted"])
    fill(bend, 0.0)
    for mode, shape in enumerate(feedback.shapes):
        for row in range(len(shape)):
            bend[row] += shape[row] * inner(shape, forced) / feedback.frequencies[mode] ** 2
    is_bent = False
    for angle in bend:
        is_bent |= abs(angle) > _LEAST_BEND
    for row in range(len(bend) if is_bent else 0):
        servo = shared.servos[model.joints[row]]
        servo["goal"] = clamp(servo["target"] + way[row] + bend[row], servo["lower"], servo["upper"])


@kernel
def step_targets(
    state: Governor,
    feedback: FeedbackState,
    joints: Indices,
    program: Program,
    servos: Records[Servo],
    dt: float,
) -> bool:
    """Set each servo's step, after an allocation. Return whether the targets are held back.

    They go back towards `stand` while torque or margin is lacking, or the joints are not keeping up. A step is slow
    beside the slowest mode, so that it starts no swing.
    """
    margin, floor, sag, error = program.state[0]["margin"], feedback["floor"], 0.0, 0.0
    for row, torque in enumerate(program.torques):
        sag = max(sag, abs(torque["wanted"] - torque["value"]) / max(margin, floor))
        error = max(error, abs(servos[joints[row]]["error"]))
    pace = clamp(min(1 - sag / _MOST_SAG, 2 - error / PUSHED, 10 * (margin / floor - 1.1)), -1.0, 1.0)
    # One that gave way with margin to spare was only moved too quickly, and gets a second try.
    has_spare = margin - feedback["bend_loss"] > 4 * floor
    if state["reach"] < np.inf and state["at_rest"] >= _PROVEN and has_spare and not state["retrying"]:
        state["reach"], state["at_rest"], state["retrying"] = np.inf, 0.0, True
    state["unsafe_for"] += dt if margin < floor else 0.0
    share, distance, held_back = _share_in_reach(state, joints, servos, error), 0.0, False
    dt = 0.0 if feedback["hold_for"] > 0 else dt
    for place in joints:
        servo = servos[place]
        goal = servo["stand"] + (share if pace > 0 else 0.0) * (servo["goal"] - servo["stand"])
        servo["step"] = 0.0 if servo["walks"] else goal - servo["target"]
        distance = max(distance, abs(servo["step"]))
        reached = servo["target"] if pace < 0.5 else goal
        held_back |= not servo["walks"] and abs(servo["asked"] - reached) > _MOST_SAG
    if state["at_rest"] < _PROVEN:
        state["at_rest"] = state["at_rest"] + dt if distance < _MOST_SAG and error < PUSHED else 0.0
    state["suspect"] = _SUSPECT if state["upset"] else state["suspect"] - dt
    # At the edge of what the muscles can hold, each reversal shortens the steps, until the targets rest there.
    boldness = (1 - state["caution"]) * (0.3 if pace * state["pace"] < 0 else 1 + 3 * dt)
    state["caution"], state["pace"] = 1 - clamp(boldness, 1e-3, 1.0), pace
    usual = min(state["rate"], min(distance + _MOST_SAG, _LINEAR) / feedback["smoothing"])
    usual *= _SECOND_TRY if state["retrying"] and pace > 0 and share == 1 else 1.0
    for place in joints:
        servos[place]["step"] *= min(
            1.0, abs(pace) * (1 - state["caution"]) * usual * dt / max(distance, 1e-12)
        )
    return held_back


@kernel
def _share_in_reach(state: Governor, joints: Indices, servos: Records[Servo], error: float) -> float:
    """Return a share of the way from `stand` to the goals. A chain that gave way is not taken as far again."""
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
def keep_holdable(model: ChainModel, program: Program, least: float, moved: Indices, shared: Shared) -> bool:
    """Draw a leg's targets towards `stand`, until its safest pressures would leave it the margin `least` there.

    A leg must move too quickly for the governor, and no pressures hold one that is nearly straight under its load.
    `moved` is the slice of the bodies that its joints move. Return whether it moved the targets.
    """
    angles, frames = shared.working.angles, shared.working.frames
    targets, servos = shared.targets, shared.servos
    safe, unsafe, share = 0.0, 1.0, 1.0
    for channel, pressure in enumerate(program.pressures):
        program.point[channel] = pressure["safest"]
    for _ in range(_HALVINGS):
        for joint in model.joints:
            angles[joint] = servos[joint]["stand"] + share * (targets[joint] - servos[joint]["stand"])
        place_some(model.parts.bodies, angles, frames, moved[0], moved[1])
        measure(model, angles, frames, UP)
        safe, unsafe = (share, unsafe) if margin_at(model, program.point) >= least else (safe, share)
        if safe == 1:
            return False
        share = (safe + unsafe) / 2
    for joint in model.joints:
        targets[joint] = servos[joint]["stand"] + safe * (targets[joint] - servos[joint]["stand"])
    return True


def stretch_limits(model: ChainModel, walks: bool) -> Array:
    """Return the length that each muscle may have at a target, which leaves room to overshoot that.

    The `model` is measured in the standing pose, which is always allowed.
    """
    rated = model.muscles["rest_length"] * (1 + model.muscles["max_stretch"])
    room = (_LEG_OVERSHOOT if walks else _OVERSHOOT) * np.abs(model.moment_arms).sum(axis=1)
    return np.maximum(rated - room, model.lengths)


@kernel
def limit_stretch(model: ChainModel, longest: Array, shared: Shared) -> bool:
    """Move the shared targets to the nearest at which no muscle is over its `longest`, and say whether they moved.

    It projects them onto each muscle's limit in turn. The lengths are linear about the working posture, and so
    become exact as the chain arrives.
    """
    targets, servos = shared.targets, shared.servos
    for sweep in range(_SWEEPS):
        is_within = True
        for index, arms in enumerate(model.moment_arms):
            excess, squares = model.lengths[index] - longest[index], inner(arms, arms)
            for column, joint in enumerate(model.joints):
                targets[joint] = clamp(targets[joint], servos[joint]["lower"], servos[joint]["upper"])
                excess += arms[column] * (targets[joint] - shared.working.angles[joint])
            if excess > _LEAST_BEND * math.sqrt(squares) > 0:
                is_within = False
                for column, joint in enumerate(model.joints):
                    targets[joint] -= arms[column] * excess / squares
        if is_within:
            return sweep > 0
    return True
