"""Keeps a step accurate: it is split where the water's forces change too quickly, and its energy is audited.

Drag, buoyancy and the Munk moment are explicit, and a thin or light body answers them in microseconds. If they
changed by df over the last substep, then one of length h errs in velocity by about h df / M. That is kept to a
share of the last change in velocity, which bounds h by the fastest motion, plus a small share of the velocity
itself. Sizes are in the norm of kinetic energy, which weighs metres against radians, and heavy against light.

Motors, muscles, a user's forces, the ground and a current may give energy. Weight and buoyancy only trade it with their
potential, inertial forces do no work, and drag only takes. Whatever those last give beyond that is the surplus.
"""

import math
from typing import TypedDict

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Records, from_values
from bathypod.base.vectors import dot
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import Dof, dot_to_root
from bathypod.sim.impulses import whiten

MAX_SUBSTEPS = 5000

_PHASE = 0.1
"""The radians of the fastest motion in one substep."""
_TOLERANCE = 1e-3
_AT_REST = 0.01
"""The tolerance is never taken of a speed under this many m/s."""
_SHORTEST = 1e-7
"""No substep is shorter than this share of the step."""


class StepHistory(TypedDict):
    mass: float  # Of the robot, and of the most water that it can move.
    first: float  # The share of the step that the first substep takes.
    substep: float  # The length of the last, or 0 at a fresh start.
    change: float  # The size of its change in velocity.
    energy: float
    surplus: float
    peak: float  # The greatest kinetic energy, with what a flow can lend, while that built up.


def history_record(robot: Robot) -> Records[StepHistory]:
    water = robot.settings.water.density * robot.volume + robot.hulls["added_mass"].max(axis=1).sum()
    return from_values(StepHistory, mass=robot.mass + water, first=1e-3)


@kernel
def start_afresh(history: StepHistory, dofs: Records[Dof]) -> None:
    """Forget the last step, since a robot that has been posed or set moving did not get there by it."""
    history["substep"] = history["change"] = history["surplus"] = 0.0
    for dof in dofs:
        dof["gained"] = 0.0


@kernel
def accurate_substep(
    history: StepHistory, dofs: Records[Dof], factor: Array, energy: float, scratch: Array
) -> float:
    """Return the longest substep that suits the forces just gathered. `factor` is that of the last substep.

    `energy` is the kinetic energy, relative to the water.
    """
    for index in range(len(dofs)):
        dof = dofs[index]
        scratch[index], dof["explicit"] = dof["force"] - dof["explicit"], dof["force"]
    whiten(dofs, factor, scratch, len(dofs) - 1)
    speed = math.sqrt(2 * energy + history["mass"] * _AT_REST**2)
    return (_PHASE * history["change"] + _TOLERANCE * speed + 1e-300) / size(scratch)


@kernel
def next_substep(history: StepHistory, longest: float, dt: float, left: float) -> float:
    """Return an even share of what is `left` of the step. Each is at most twice the last."""
    longest = min(longest, 2 * history["substep"] if history["substep"] else history["first"] * dt)
    if not longest < left:
        return left
    return left / math.ceil(left / max(longest, _SHORTEST * dt))


@kernel
def size(whitened: Array) -> float:
    total = 0.0
    for value in whitened:
        total += value * value
    return math.sqrt(total)


_SHARE = 0.25
"""The surplus that ends a run, over the greatest kinetic energy while it built up."""
_SLACK = 0.1
"""The energy of this many m/s is within a first-order step's bookkeeping."""


@kernel
def energy_is_sound(
    history: StepHistory,
    dofs: Records[Dof],
    mass: Array,
    change: Array,
    potential: float,
    supply: float,
    current: Array,
    dt: float,
) -> bool:
    """Enter one substep, before it is taken. `supply` is the power that the current gives through drag."""
    before = after = work = 0.0
    for row in range(len(dofs)):
        dof = dofs[row]
        old, new = dof["rate"], dof["rate"] + change[row]
        coupled = dot_to_root(dofs, dof["parent"], mass[row], dofs["rate"])
        gained = dot_to_root(dofs, dof["parent"], mass[row], change)
        before += old * (mass[row, row] * old / 2 + coupled)
        after += new * (mass[row, row] * new / 2 + coupled + gained)
        work += (dt * (dof["explicit"] - dof["applied"]) + dof["slam"]) * (old + new) / 2
    moving = before + potential - history["energy"] if history["substep"] else 0.0
    history["energy"] = after + potential
    history["surplus"] = max(history["surplus"] + moving + work - dt * supply, 0.0)
    # A flow also lends energy through added mass, and takes it back as the body turns.
    # A wave's flow may have passed by then.
    at_stake = after + 4 / _SHARE * history["mass"] * dot(current, current)
    history["peak"] = max(history["peak"], at_stake) if history["surplus"] else at_stake
    return history["surplus"] <= _SHARE * history["peak"] + history["mass"] * _SLACK**2
