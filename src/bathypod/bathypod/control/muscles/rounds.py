"""What the allocation does before, between and after its programs, where the true forces count."""

import numpy as np

from bathypod.compiled import kernel
from bathypod.control.muscles.group import Group, hessian_at
from bathypod.control.muscles.linearisation import linearise
from bathypod.control.muscles.program import MAX_ROUNDS, Program
from bathypod.muscle.laws import tension, tension_slopes
from bathypod.stability.jacobi import diagonalise
from bathypod.vectors import Array, Record, clamp, copy, fill


@kernel
def begin(
    group: Group, program: Program, torques: Array, manual: Array, pretension: float, floor: float
) -> int:
    """Write the first program for the robot's `torques` and `manual` pressures. Returns the number of cuts."""
    for joint in range(len(group.joints)):
        program.wanted[0, joint] = torques[group.joints[joint]]
    for channel in range(len(group.channels)):
        program.manual[channel] = manual[group.channels[channel]]
    _bound_pressures(group, program, pretension)
    evaluate(group, program, 0)
    return linearise(group, program, 0, floor)


@kernel
def accept(group: Group, program: Program, round_: int) -> tuple[float, float]:
    """Move `point` to the `answer`. Returns the true margin there, and how far x moved."""
    moved = 0.0
    for channel in range(len(group.ratings)):
        x = clamp(program.answer[channel], 0.0, 1.0)
        moved = max(moved, abs(x - program.point[channel] / group.ratings[channel]))
        program.point[channel] = x * group.ratings[channel]
    return evaluate(group, program, round_), moved


@kernel
def finish(group: Group, program: Program, goals: Array) -> tuple[float, float, float]:
    """Put the evaluated `point` among the robot's `goals`.

    Returns what it lacks of the manual pressures, the torque and the stiffness, where that is enough to matter.
    """
    for channel in range(len(group.channels)):
        goals[group.channels[channel]] = program.previous[channel] = program.point[channel]
    manual = torque = stiffness = 0.0
    for channel in range(len(group.ratings)):
        miss = abs(program.manual[channel] - program.point[channel])
        if miss > 0.005 * group.ratings[channel]:
            manual = max(manual, miss)
    for joint in range(len(group.passive_gradient)):
        miss = abs(program.wanted[0, joint] - program.values[0, joint])
        if miss > 0.005 * program.scales[0, joint]:
            torque = max(torque, miss)
        miss = program.wanted[1, joint] - program.values[1, joint]
        if miss > 0.1 * program.wanted[1, joint]:
            stiffness = max(stiffness, miss)
    return manual, torque, stiffness


@kernel
def evaluate(group: Group, program: Program, round_: int) -> float:
    """The true margin at `point`. Also sets `values`, and keeps the directions to cut along in this round."""
    hessian, vectors, size = group.scratch[0], group.scratch[1], len(group.passive_gradient)
    hessian_at(group, program.point, hessian)
    for joint in range(size):
        program.values[0, joint], program.values[1, joint] = (
            -group.passive_gradient[joint],
            hessian[joint, joint],
        )
    for index in range(len(group.muscles)):
        muscle = group.muscles[index]
        force = tension(muscle, group.lengths[1, index], program.point[muscle["channel"]])[0]
        for joint in range(size):
            program.values[0, joint] -= force * group.slopes[1, index, joint]
    least = diagonalise(hessian, vectors)
    copy(vectors, program.directions)
    copy(vectors[least], program.directions[size + min(round_, MAX_ROUNDS - 1)])
    return hessian[least, least]


@kernel
def _bound_pressures(group: Group, program: Program, pretension: float) -> None:
    """Keep each channel taut, since a slack muscle gives no stiffness and no hint of what it could do.

    A manual channel may go slack. Starts `point` from the previous pressures.
    """
    channels = len(group.ratings)
    fill(program.lower[:channels], 1.0)
    for index in range(len(group.muscles)):
        channel = group.muscles[index]["channel"]
        length, rating = min(group.lengths[0, index], group.lengths[1, index]), group.ratings[channel]
        least = _taut_pressure(group.muscles[index], length, rating) / rating + pretension
        program.lower[channel] = min(program.lower[channel], least)
    for channel in range(channels):
        start = program.previous[channel]
        if np.isfinite(program.manual[channel]):
            program.lower[channel], start = 0.0, program.manual[channel]
        program.point[channel] = clamp(
            start, program.lower[channel] * group.ratings[channel], group.ratings[channel]
        )


@kernel
def _taut_pressure(muscle: Record, length: float, rating: float) -> float:
    """Newton's steps down from the rating, to where the force ends."""
    pressure = rating
    for _ in range(4 if muscle["table_rows"] else 1):
        force, slope = tension(muscle, length, pressure)[0], tension_slopes(muscle, length, pressure)[0]
        if slope > 0:
            pressure = max(pressure - force / slope, 0.0)
    return pressure
