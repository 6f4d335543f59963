"""Solves one step's contacts, stops and friction together, by Gauss-Seidel sweeps.

With M = L^T L, the step changes the velocities by L^-1 `change`. Each constraint has a row L^-T J^T. Its
velocity changes by row . change, and its impulse adds row * impulse to `change`.
"""

from bathypod.compiled import kernel
from bathypod.sim.contact import contact_impulse
from bathypod.sim.dynamics import along
from bathypod.sim.factor import whiten
from bathypod.vectors import (
    Array,
    Record,
    Records,
    Vector,
    add,
    clamp,
    cross,
    fill,
    matrix,
    norm,
    rotate,
    store,
    subtract,
    vector,
)

_MAX_SWEEPS = 100
_TOLERANCE = 1e-5


@kernel
def solve_impulses(
    freedoms: Records,
    factor: Array,
    first_joint: int,
    friction: float,
    contacts: Records,
    limits: Records,
    rows: Array,
    change: Array,
) -> None:
    """Find every impulse, and add their effect to `change`. `rows` is scratch space."""
    limit_rows = rows[3 * len(contacts) :]
    for index in range(len(contacts)):
        _prepare_contact(freedoms, factor, first_joint, contacts[index], rows[3 * index :])
        _add_rows(rows[3 * index :], vector(contacts[index]["impulse"]), change)
    for index in range(len(limits)):
        _prepare_limit(freedoms, factor, limits[index], limit_rows[index])
    for _ in range(_MAX_SWEEPS):
        moved = total = 0.0
        for index in range(len(contacts)):
            moved += _relax_contact(contacts[index], rows[3 * index :], friction, change)
            total += contacts[index]["impulse"][2]
        for index in range(len(limits)):
            moved += _relax_limit(limits[index], limit_rows[index], change)
            total += abs(limits[index]["impulse"])
        if moved <= _TOLERANCE * total:
            break


@kernel
def _prepare_contact(
    freedoms: Records, factor: Array, first_joint: int, contact: Record, rows: Array
) -> None:
    last = first_joint + contact["body"] - 1
    for axis in range(3):
        row, direction = rows[axis], vector(contact["axes"][axis])
        moment = cross(contact["position"], direction)
        fill(row, 0.0)
        freedom = last
        while freedom >= 0:
            row[freedom] = along(freedoms[freedom], direction, moment)
            freedom = freedoms[freedom]["parent"]
        whiten(freedoms, factor, row, last)
    for axis in range(3):
        store(contact["response"][axis], _times_rows(rows, rows[axis]))
        contact["response"][axis, axis] += contact["softness"][axis]


@kernel
def _prepare_limit(freedoms: Records, factor: Array, limit: Record, row: Array) -> None:
    fill(row, 0.0)
    row[limit["freedom"]] = 1.0
    whiten(freedoms, factor, row, limit["freedom"])
    limit["impulse"] = 0.0


@kernel
def _relax_contact(contact: Record, rows: Array, friction: float, change: Array) -> float:
    """Solve one contact with the others held. Returns how far its impulse moved."""
    old, softness, response = vector(contact["impulse"]), contact["softness"], matrix(contact["response"])
    give = softness[0] * old[0], softness[1] * old[1], softness[2] * old[2]
    excess = add(add(contact["excess"], _times_rows(rows, change)), subtract(give, rotate(response, old)))
    new = contact_impulse(response, excess, friction, old)
    store(contact["impulse"], new)
    _add_rows(rows, subtract(new, old), change)
    return norm(subtract(new, old))


@kernel
def _relax_limit(limit: Record, row: Array, change: Array) -> float:
    excess, response, old = limit["excess"], 0.0, limit["impulse"]
    for column in range(len(change)):
        excess += row[column] * change[column]
        response += row[column] ** 2
    limit["impulse"] = clamp(old - excess / response, limit["least"], limit["most"])
    for column in range(len(change)):
        change[column] += row[column] * (limit["impulse"] - old)
    return abs(limit["impulse"] - old)


@kernel
def _times_rows(rows: Array, values: Array) -> Vector:
    """The first three rows, times a vector."""
    x = y = z = 0.0
    for column in range(len(values)):
        x += rows[0, column] * values[column]
        y += rows[1, column] * values[column]
        z += rows[2, column] * values[column]
    return x, y, z


@kernel
def _add_rows(rows: Array, weights: Vector, values: Array) -> None:
    for column in range(len(values)):
        values[column] += (
            weights[0] * rows[0, column] + weights[1] * rows[1, column] + weights[2] * rows[2, column]
        )
