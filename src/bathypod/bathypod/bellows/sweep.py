"""The paper's Algorithm 1: a bellows' pose and flexibility, in one pass over its sections.

A joint of stiffness k, strain q and screw s, in a bellows that carries the wrench W, is in balance when

    k q = s . W  (+ p S, if it stretches).

Its screw moves with the twist x of the sections below it, so that the balance's differential is

    k dq = s . dW + g . x,  with g . x = [x, s] . W,

and the twist above the joint is x + s dq. Carrying x as a linear function of dW from the base to the end
gives the 6 x 6 flexibility, geometric terms included.

Each section is four elastic joints in series: it stretches along z, bends about x and then about y, and
twists about z. The paper's sections do not twist, which leaves its interface singular at rest.

A bellows' own weight w hangs on its nodes, so W differs along it. A node that moves by dr takes the moment dr x w from
the W of the sections above it. The pass is then made for a change of the wrench at the base, and its answers are put
back in terms of that at the end.

A bellows is driven by its pressure, or by the volume V of liquid that it has been given since rest,

    V = C p + the sum over its joints of (S q, if it stretches) - q^2 (dk/dp) / 2.

C is its capacitance. The last term makes p dV the work done on a bellows that stiffens. Under a given V the pressure
is one more unknown, which this equation eliminates from the pass's answers.
"""

import math
from typing import NamedTuple

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array
from bathypod.base.vectors import (
    ZERO,
    Vector,
    add,
    add_scaled,
    cross,
    dot,
    fill,
    norm,
    scale,
    solve,
    store,
    subtract,
    vector,
)

STRETCH, BEND_X, BEND_Y, TWIST = range(4)

# What a bellows responds to: the six components of the wrench at its end, and then these.
DRIVE = 6
"""Its pressure, or its volume if that is what is given."""
AXIAL_STIFFNESS, BENDING_STIFFNESS = 7, 8
"""These are relative changes of a stiffness."""
IMBALANCE = 9
"""The release of what its joints have out of balance."""
CAUSES = 10

Six = tuple[float, float, float, float, float, float]


class Springs(NamedTuple):
    """An actuator as the kernels take it."""

    stiffness: Array
    """(3, 4): that of one section's joints, in each bellows."""
    area: Array
    roots: Array
    length: float
    tip_length: float
    stiffening: Array
    """(4,): the share by which each joint's stiffness grows, for each pascal."""
    capacitance: Array
    by_volume: bool


class SolverState(NamedTuple):
    """A load, the unknowns, and what a sweep finds from them. There are n sections."""

    load: Array
    """(12,): the three drives, the force and moment at the tip, and the weight of each bellows."""
    strains: Array
    """(3, n, 4): each joint's displacement from rest."""
    wrenches: Array
    """(3, 6): what the tip plate applies to each bellows."""
    pressures: Array
    carried: Array
    """(3, n, 6): the wrench on each section."""
    centre_lines: Array
    """(3, n + 1, 3): the nodes, from the base to the plate."""
    axes: Array
    """(3, n, 4, 3): each joint's axis."""
    plates: Array
    """(3, 4, 3): the tip plate's x, y and z axes and the tip, as each bellows' end would have them."""
    responses: Array
    """(3, n, 4, CAUSES): the derivative of each strain."""
    flexibility: Array
    """(3, 6, CAUSES): the derivative of each end's twist."""
    shed: Array
    """(3, 3, CAUSES): the derivative of the moment of each bellows' weight."""
    pressure_slopes: Array
    """(3, CAUSES): the derivative of each pressure."""


def empty_state(sections: int) -> SolverState:
    """Make room for a state, with nothing filled in."""
    return SolverState(
        np.empty(12),
        np.empty((3, sections, 4)),
        np.empty((3, 6)),
        np.zeros(3),
        np.empty((3, sections, 6)),
        np.empty((3, sections + 1, 3)),
        np.empty((3, sections, 4, 3)),
        np.empty((3, 4, 3)),
        np.empty((3, sections, 4, CAUSES)),
        np.empty((3, 6, CAUSES)),
        np.empty((3, 3, CAUSES)),
        np.zeros((3, CAUSES)),
    )


@kernel
def sweep(springs: Springs, state: SolverState) -> float:
    """Fill in all that follows from a state's strains and wrenches.

    Returns the largest imbalance of a joint, as a force: a moment counts over the bellows' length.
    """
    imbalance = 0.0
    for bellows in range(3):
        if not springs.by_volume:
            state.pressures[bellows], state.pressure_slopes[bellows, DRIVE] = state.load[bellows], 1.0
        _place_sections(springs, state, bellows)
        _hang_weight(state, bellows)
        imbalance = max(imbalance, _accumulate_flexibility(springs, state, bellows))
        if springs.by_volume:
            imbalance = max(imbalance, _hold_volume(springs, state, bellows))
    return imbalance


@kernel
def joint_screws(state: SolverState, bellows: int, section: int, joint: int) -> tuple[Six, Six]:
    """Return a joint's screw s, and the g by which a twist of the sections below it changes its load."""
    wrench, axes, line = state.carried[bellows, section], state.axes, state.centre_lines
    force, moment = (wrench[0], wrench[1], wrench[2]), (wrench[3], wrench[4], wrench[5])
    axis = vector(axes[bellows, section, joint])
    if joint == STRETCH:
        return axis + ZERO, ZERO + cross(axis, force)
    slide = cross(vector(line[bellows, section + 1]), axis)
    return slide + axis, cross(axis, force) + add(cross(slide, force), cross(axis, moment))


@inlined
def joint_stiffness(springs: Springs, state: SolverState, bellows: int, joint: int) -> float:
    """Return a joint's stiffness at its bellows' pressure. Far outside the rated range it softens no further."""
    factor = 1 + springs.stiffening[joint] * state.pressures[bellows]
    return springs.stiffness[bellows, joint] * max(factor, 0.01)


@inlined
def swept_area(springs: Springs, bellows: int, joint: int, strain: float) -> float:
    """Return the load that each pascal puts on a joint, which is also the volume that its motion sweeps."""
    stiffening = springs.stiffness[bellows, joint] * springs.stiffening[joint]
    return (joint == STRETCH) * springs.area[bellows] - stiffening * strain


@kernel
def held_volume(springs: Springs, state: SolverState, bellows: int) -> float:
    """Return the volume of liquid that a bellows has taken in since rest."""
    volume = springs.capacitance[bellows] * state.pressures[bellows]
    for section in range(state.strains.shape[1]):
        for joint in range(4):
            strain = state.strains[bellows, section, joint]
            volume += swept_area(springs, bellows, joint, strain / 2) * strain
    return volume


@inlined
def node_weight(state: SolverState, section: int) -> Vector:
    """Return the weight on the node at the top of a section. The last bears half."""
    sections = state.strains.shape[1]
    return scale((1.0 if section < sections - 1 else 0.5) / sections, state.load[9:])


@kernel
def _hang_weight(state: SolverState, bellows: int) -> None:
    force, moment = vector(state.wrenches[bellows, :3]), vector(state.wrenches[bellows, 3:])
    for section in range(state.strains.shape[1] - 1, -1, -1):
        weight = node_weight(state, section)
        force = add(force, weight)
        moment = add(moment, cross(state.centre_lines[bellows, section + 1], weight))
        store(state.carried[bellows, section], force)
        store(state.carried[bellows, section, 3:], moment)


@kernel
def _place_sections(springs: Springs, state: SolverState, bellows: int) -> None:
    strains, axes, line = state.strains[bellows], state.axes[bellows], state.centre_lines[bellows]
    rest_step = springs.length / len(strains)
    x, y, z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    root = point = vector(springs.roots[bellows])
    store(line[0], point)
    for section in range(len(strains)):
        store(axes[section, STRETCH], z)
        point = add(point, scale(rest_step + strains[section, STRETCH], z))
        store(line[section + 1], point)
        store(axes[section, BEND_X], x)
        y, z = _turn(y, z, strains[section, BEND_X])
        store(axes[section, BEND_Y], y)
        z, x = _turn(z, x, strains[section, BEND_Y])
        store(axes[section, TWIST], z)
        x, y = _turn(x, y, strains[section, TWIST])
    plate = state.plates[bellows]
    store(plate[0], x)
    store(plate[1], y)
    store(plate[2], z)
    centre = subtract(point, add(scale(root[0], x), scale(root[1], y)))
    store(plate[3], add_scaled(centre, springs.tip_length, z))


@kernel
def _turn(first: Vector, second: Vector, angle: float) -> tuple[Vector, Vector]:
    """Return two axes of a frame, after it turns about the third."""
    cosine, sine = math.cos(angle), math.sin(angle)
    return add(scale(cosine, first), scale(sine, second)), add(scale(-sine, first), scale(cosine, second))


@kernel
def _accumulate_flexibility(springs: Springs, state: SolverState, bellows: int) -> float:
    flexibility, area, shed = state.flexibility[bellows], springs.area[bellows], state.shed[bellows]
    fill(flexibility, 0.0)
    fill(shed, 0.0)
    worst, hangs = 0.0, norm(state.load[9:]) > 0
    for section in range(state.strains.shape[1]):
        wrench = state.carried[bellows, section]
        for joint in range(4):
            screw, geometric = joint_screws(state, bellows, section, joint)
            stiffness = joint_stiffness(springs, state, bellows, joint)
            strain = state.strains[bellows, section, joint]
            spring_load = stiffness * strain
            stretches, bends = joint == STRETCH, BEND_X <= joint <= BEND_Y
            imbalance = stretches * area * state.pressures[bellows] - spring_load
            response = state.responses[bellows, section, joint]
            for row in range(6):
                imbalance += screw[row] * wrench[row]
                response[row] = screw[row]
            response[DRIVE] = swept_area(springs, bellows, joint, strain)
            response[AXIAL_STIFFNESS] = stretches * -spring_load
            response[BENDING_STIFFNESS] = bends * -spring_load
            response[IMBALANCE] = imbalance
            for cause in range(CAUSES if hangs else 0):
                response[cause] -= dot(screw[3:], shed[:, cause])
            _add_joint(flexibility, response, screw, geometric, 1 / stiffness)
            worst = max(worst, abs(imbalance) if stretches else abs(imbalance) / springs.length)
        for cause in range(CAUSES if hangs else 0):
            node = state.centre_lines[bellows, section + 1]
            moved = add(flexibility[:3, cause], cross(flexibility[3:, cause], node))
            store(shed[:, cause], add(shed[:, cause], cross(moved, node_weight(state, section))))
    if hangs:
        _in_terms_of_the_end(state, bellows)
    return worst


@kernel
def _in_terms_of_the_end(state: SolverState, bellows: int) -> None:
    """Restate the derivatives, since the change of moment at the base is that at the end and what is shed."""
    shed = state.shed[bellows]
    kept = (
        subtract((1.0, 0.0, 0.0), shed[0, 3:6]),
        subtract((0.0, 1.0, 0.0), shed[1, 3:6]),
        subtract((0.0, 0.0, 1.0), shed[2, 3:6]),
    )
    for cause in range(CAUSES):
        store(shed[:, cause], solve(kept, vector(shed[:, cause])))
    for row in range(6):
        _substitute(state.flexibility[bellows, row], shed)
    for section in range(state.strains.shape[1]):
        for joint in range(4):
            _substitute(state.responses[bellows, section, joint], shed)


@inlined
def _substitute(derivatives: Array, shed: Array) -> None:
    by_moment = vector(derivatives[3:6])
    for cause in range(CAUSES):
        derivatives[cause] += dot(by_moment, shed[:, cause])


@kernel
def _hold_volume(springs: Springs, state: SolverState, bellows: int) -> float:
    """Restate the derivatives for a given volume. Returns the error of volume, as the force that would mend it."""
    slopes, responses = state.pressure_slopes[bellows], state.responses[bellows]
    excess = held_volume(springs, state, bellows) - state.load[bellows]
    for cause in range(CAUSES):  # These are first the volume's derivatives.
        slopes[cause] = (cause == DRIVE) * springs.capacitance[bellows] + (cause == IMBALANCE) * excess
    for section in range(len(responses)):
        for joint in range(4):
            area = swept_area(springs, bellows, joint, state.strains[bellows, section, joint])
            for cause in range(CAUSES):
                slopes[cause] += area * responses[section, joint, cause]
    per_volume = 1 / slopes[DRIVE]
    for cause in range(CAUSES):
        slopes[cause] = per_volume * (1.0 if cause == DRIVE else -slopes[cause])
    _eliminate_pressure(state.flexibility[bellows], slopes)
    _eliminate_pressure(state.shed[bellows], slopes)
    for section in range(len(responses)):
        _eliminate_pressure(responses[section], slopes)
    return abs(excess) / springs.area[bellows] * springs.stiffness[bellows, STRETCH] / len(responses)


@kernel
def _eliminate_pressure(derivatives: Array, slopes: Array) -> None:
    for row in range(len(derivatives)):
        by_pressure, derivatives[row, DRIVE] = derivatives[row, DRIVE], 0.0
        for cause in range(CAUSES):
            derivatives[row, cause] += by_pressure * slopes[cause]


@kernel
def _add_joint(flexibility: Array, response: Array, screw: Six, geometric: Six, compliance: float) -> None:
    """Turn the direct loads on a joint into its response, and add its motion to the twist."""
    for cause in range(CAUSES):
        load = response[cause]
        for row in range(6):
            load += geometric[row] * flexibility[row, cause]
        response[cause] = strain = compliance * load
        for row in range(6):
            flexibility[row, cause] += screw[row] * strain
