"""Finds the pressures for a torque and a stiffness that keep a group of chains from buckling.

The safe pressures are not a convex set, so each quadratic program's answer is checked against the true margin,
and cut off if it fails. All of this works at the posture at which the model was last measured.
"""

import math

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Records
from bathypod.base.vectors import clamp, copy, fill
from bathypod.control.muscles.program import (
    MAX_ROUNDS,
    SECOND,
    THIRD,
    Goal,
    Program,
    Ranking,
    add_square,
    evaluate,
    linearise,
    write_costs,
)
from bathypod.control.muscles.quadratic import QuadraticProgram, solve_program
from bathypod.control.muscles.tracking import Channel, Servo
from bathypod.muscle.laws import Muscle, braid_tension
from bathypod.stability.model import ChainModel, derivatives, margin_at

POSTURE = Ranking(torque_first=True, keeps_floor=True, extra_margin_weight=SECOND)
"""This is for a chain whose targets wait for it. A chain at its floor is so soft that the least torque would fold it,
so torque outranks manual pressures. Those that are meant to bend the chain move its targets instead."""
RECOVERY = POSTURE._replace(keeps_floor=False)
"""This is for a chain that must be brought back, however stable it is where it lies."""
LEG = RECOVERY._replace(extra_margin_weight=THIRD / 10)
"""A leg's targets do not wait. Margin that was bought with torque would be margin at a pose where the leg will not
be, and would hold the leg away from its target. A leg is knocked at every step, so extra margin is taken only where
that is cheap: filling a muscle for a sliver of it would leave the valves behind."""
MANUAL = LEG._replace(torque_first=False, keeps_floor=True)
"""This is for manual pressures on a chain whose targets cannot be moved."""

NO_FLOOR = -1e20
_ANY_SLACK = 100.0
_SETTLED, _LONG_STEP = 1e-3, 0.05
"""These are steps, as a share of the rating."""
_SAME_TORQUE = 1e-3
"""Misses under this share of the scale count as equal, so that the later answer is kept."""
_NEGLIGIBLE = 0.005
"""A torque or a pressure that is missed by less than this share of its scale counts as met."""
_CLIMB_DAMPING = 0.05
_DAMPING_WEIGHT = 1e4
_HALVINGS = 6


@kernel
def allocate(
    model: ChainModel,
    program: Program,
    channels: Records[Channel],
    ranking: Ranking,
    floor: float,
    extra_margin: float,
) -> float:
    """Move the program's point to the pressures for its goals, and return their margin.

    That is under the `floor` only if the `ranking` lets it be, or no pressures were found that reach it.
    """
    while True:
        is_exact = _start(model, program, channels, ranking) and program.state[0]["is_linear"]
        margin = _descend(model, program, ranking, floor, extra_margin, is_exact)
        if not ranking.keeps_floor:
            break
        is_safe = margin >= floor or _recover(model, program, ranking, floor) >= floor
        if is_safe and not (ranking.torque_first and _shortfalls(model, program)[1]):
            break
        ranking = Ranking(ranking.torque_first, False, ranking.extra_margin_weight)
    state = program.state[0]
    state["manual_shortfall"], state["torque_shortfall"], state["stiffness_shortfall"] = _shortfalls(
        model, program
    )
    return state["margin"]


@kernel
def _start(model: ChainModel, program: Program, channels: Records[Channel], ranking: Ranking) -> bool:
    """Bound the pressures and start from the previous ones. Return whether none is manual.

    Each channel is kept taut, since a slack muscle gives no stiffness and no hint of what it could do. A manual
    channel may go slack, and so may all if one is pinned.
    """
    pressures, any_pinned, any_manual = program.pressures, False, False
    for channel, place in enumerate(model.channels):
        pressures[channel]["least"] = model.ratings[channel]
        any_pinned |= math.isfinite(channels[place]["pinned"])
    for index, muscle in enumerate(model.muscles):
        pressure, rating = pressures[muscle["channel"]], model.ratings[muscle["channel"]]
        least = (
            _taut_pressure(muscle, program.shortest[index], rating) + program.state[0]["pretension"] * rating
        )
        pressure["least"] = 0.0 if any_pinned else min(pressure["least"], least)
    for channel, place in enumerate(model.channels):
        pressure, manual, pinned = pressures[channel], channels[place]["manual"], channels[place]["pinned"]
        least, most, start = pressure["least"], channels[place]["ceiling"], pressure["previous"]
        if math.isfinite(manual):
            least, start, any_manual = 0.0, start if ranking.torque_first else manual, True
        if math.isfinite(pinned):
            least = most = pinned
        pressure["least"], pressure["most"], pressure["manual"] = min(least, most), most, manual
        program.point[channel] = clamp(start, pressure["least"], most)
    return not any_manual


@kernel
def _taut_pressure(muscle: Muscle, length: float, rating: float) -> float:
    """Return the pressure at which a muscle's force begins, or its rating if it never does."""
    slack, taut = 0.0, rating
    for _ in range(0 if muscle["linear_in_pressure"] else _HALVINGS):
        middle = (slack + taut) / 2
        slack, taut = (slack, middle) if braid_tension(muscle, 0, length, middle)[0] > 0 else (middle, taut)
    force, slope = braid_tension(muscle, 0, length, taut)[0], braid_tension(muscle, 1, length, taut)[0]
    return max(taut - force / slope, slack) if slope > 0 else taut


@kernel
def _descend(
    model: ChainModel, program: Program, ranking: Ranking, floor: float, extra_margin: float, is_exact: bool
) -> float:
    """Solve programs from the point until the answers settle. Return the margin, or -inf if a program has no answer.

    If the programs are exact, only new cuts call for another round. At the edge of what the muscles can do, the
    answers may never settle. The last would then differ from tick to tick and shake the chain, so it takes the one
    over the floor that is nearest to the torques.
    """
    state, quadratic, aim = program.state[0], program.quadratic, floor + extra_margin
    extra_slack, floor_slack = quadratic.rows[len(model.channels)], quadratic.rows[len(model.channels) + 1]
    extra_slack["upper"] = extra_margin / state["margin_scale"]
    floor_slack["lower"], floor_slack["upper"] = 0.0, 0.0 if ranking.keeps_floor else _ANY_SLACK
    least_miss, moved, slack = np.inf, np.inf, 0.0
    for round_ in range(MAX_ROUNDS):
        margin, miss = evaluate(model, program, round_), _SAME_TORQUE
        for torque in program.torques:
            miss = max(miss, abs(torque["wanted"] - torque["value"]) / torque["scale"])
        if round_ == 1 and ranking.torque_first:
            weight, overshot = state["step_weight"], moved > _LONG_STEP and margin + slack < floor / 2
            state["step_weight"] = min(4 * weight + 1, THIRD) if overshot else 0.99 * weight
        if (
            round_
            and margin + slack >= aim
            and (moved < _SETTLED or (is_exact and state["softening"] * moved**2 < _SETTLED))
        ):
            return margin
        if margin >= floor and miss <= least_miss:
            least_miss = miss
            _keep_point(program)
        if round_ == MAX_ROUNDS - 1:
            break
        cuts = linearise(model, program, round_, aim)
        write_costs(model, program, ranking, round_)
        if not solve_program(quadratic, cuts):
            return -np.inf
        moved = _take_step(model, program)
        slack = (quadratic.answer[-2] + quadratic.answer[-1]) * state["margin_scale"]
    return _go_to_kept(model, program) if least_miss < np.inf and ranking.torque_first else margin


@kernel
def _take_step(model: ChainModel, program: Program) -> float:
    """Move the point by the program's answer, and return the longest step as a share of its rating."""
    moved = 0.0
    for channel, rating in enumerate(model.ratings):
        row = program.quadratic.rows[channel]
        step = clamp(program.quadratic.answer[channel], row["lower"], row["upper"])
        program.point[channel] = clamp(program.point[channel] + step * rating, 0.0, rating)
        moved = max(moved, abs(step))
    return moved


@kernel
def _keep_point(program: Program) -> None:
    for channel, pressure in enumerate(program.pressures):
        pressure["kept"] = program.point[channel]


@kernel
def _go_to_kept(model: ChainModel, program: Program) -> float:
    for channel, pressure in enumerate(program.pressures):
        program.point[channel] = pressure["kept"]
    return evaluate(model, program, 0)


@kernel
def _recover(model: ChainModel, program: Program, ranking: Ranking, floor: float) -> float:
    """Start again from safe pressures. If that fails too, go from those towards its answer while that is safe."""
    point, starts, safe = program.point, program.starts, program.starts[0]
    for channel, pressure in enumerate(program.pressures):
        safe[channel], starts[1, channel] = pressure["safest"], point[channel]
        starts[2, channel] = model.ratings[channel]
    if margin_at(model, safe) < floor and strongest(model, program, starts) < floor:
        return -np.inf
    for channel, pressure in enumerate(program.pressures):
        point[channel], pressure["least"] = safe[channel], min(pressure["least"], safe[channel])
    if _descend(model, program, ranking, floor, 0.0, False) < floor:
        unsafe = starts[1]
        copy(point, unsafe)
        for _ in range(2 * _HALVINGS):
            for channel in range(len(point)):
                point[channel] = (safe[channel] + unsafe[channel]) / 2
            copy(point, safe if margin_at(model, point) >= floor else unsafe)
        copy(safe, point)
    return evaluate(model, program, 0)


@kernel
def strongest(model: ChainModel, program: Program, starts: Array) -> float:
    """Climb from each of the `starts`. Return the most margin that it finds, and puts those pressures first."""
    most = -np.inf
    for index in range(len(starts)):
        copy(starts[index], program.point)
        margin = _climb(model, program)
        if margin > most:
            most = margin
            copy(program.point, starts[0])
    return most


@kernel
def _climb(model: ChainModel, program: Program) -> float:
    """Raise the least of the cuts, in steps that shorten whenever the true margin fails to follow.

    With an aim of zero, the floor's slack is the negative of that least cut.
    """
    quadratic, count = program.quadratic, len(model.channels)
    most, reach, floor_slack = evaluate(model, program, 0), 1.0, quadratic.rows[count + 1]
    _keep_point(program)
    for round_ in range(MAX_ROUNDS):
        cuts = linearise(model, program, round_, 0.0)
        for channel, rating in enumerate(model.ratings):
            row, now = quadratic.rows[channel], program.point[channel] / rating
            best = program.pressures[channel]["kept"] / rating
            row["lower"], row["upper"] = max(best - reach, 0.0) - now, min(best + reach, 1.0) - now
            quadratic.matrix[channel, channel], row["linear"] = _CLIMB_DAMPING, _CLIMB_DAMPING * (now - best)
        quadratic.matrix[count, count], quadratic.rows[count]["upper"] = 1.0, 0.0
        quadratic.matrix[count + 1, count + 1], floor_slack["linear"] = 1e-3, 1.0
        floor_slack["lower"], floor_slack["upper"] = -_ANY_SLACK, _ANY_SLACK
        if not solve_program(quadratic, cuts):
            break
        _take_step(model, program)
        moved = 0.0
        for channel, rating in enumerate(model.ratings):
            moved = max(moved, abs(program.point[channel] - program.pressures[channel]["kept"]) / rating)
        if moved < _SETTLED:
            break
        margin = evaluate(model, program, round_ + 1)
        if margin > most:
            most = margin
            _keep_point(program)
        else:
            reach /= 2
    return _go_to_kept(model, program)


@kernel
def torque_shortfall(torque: Goal) -> float:
    """Return what a joint lacks at the point that was last evaluated, or zero if that does not matter."""
    miss = abs(torque["wanted"] - torque["value"])
    return miss if miss > _NEGLIGIBLE * torque["scale"] else 0.0


@kernel
def _shortfalls(model: ChainModel, program: Program) -> tuple[float, float, float]:
    """Return the most that the point lacks of a manual pressure, a torque and a stiffness, where that matters."""
    manual = torque = stiffness = 0.0
    for channel, pressure in enumerate(program.pressures):
        miss = abs(pressure["manual"] - program.point[channel])
        manual = max(manual, miss if miss > _NEGLIGIBLE * model.ratings[channel] else 0.0)
    for joint, goal in enumerate(program.stiffnesses):
        miss = goal["wanted"] - goal["value"]
        stiffness = max(stiffness, miss if miss > 0.1 * goal["wanted"] else 0.0)
        torque = max(torque, torque_shortfall(program.torques[joint]))
    return manual, torque, stiffness


@kernel
def add_damping(
    model: ChainModel,
    program: Program,
    quadratic: QuadraticProgram,
    servos: Records[Servo],
    channels: Records[Channel],
) -> None:
    """Change the goals by the least that adds the servos' damping, and restores the torque that smoothing took.

    Damping changes at every tick. In the allocation itself it could move the pressures by any amount where those are
    near their bounds, and so set the chain ringing.
    """
    gradient = model.scratch[1, 0]
    fill(quadratic.matrix, 0.0)
    for channel, pressure in enumerate(program.pressures):
        row, rating = quadratic.rows[channel], model.ratings[channel]
        now = program.point[channel] = pressure["smoothed"]
        quadratic.matrix[channel, channel], row["linear"] = 1.0, 0.0
        row["lower"] = min(pressure["least"] - now, 0.0) / rating
        row["upper"] = max(pressure["most"] - now, 0.0) / rating
    derivatives(model, program.point, gradient, model.scratch[0])
    for joint, torque in enumerate(program.torques):
        lacking = servos[model.joints[joint]]["damping"] + torque["value"] + gradient[joint]
        add_square(quadratic, program.rates[0, joint], -lacking, _DAMPING_WEIGHT / torque["scale"] ** 2)
    if solve_program(quadratic, 0):
        for channel, rating in enumerate(model.ratings):
            goal = program.point[channel] + quadratic.answer[channel] * rating
            channels[model.channels[channel]]["goal"] = clamp(goal, 0.0, rating)
