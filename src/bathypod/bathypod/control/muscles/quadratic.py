"""Solves a small, strictly convex quadratic program inside a kernel, where no library can be called.

    minimise x' P x / 2 + q' x,  with  lower <= x <= upper  and  C x >= lower

It is the dual active-set method of Goldfarb and Idnani (1983). It starts from the constraints that were active in
the last answer, which seldom change from tick to tick, so one factorisation is usually enough. An unknown that is at
a bound is left out of that.
"""

from typing import NamedTuple, TypedDict

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Records, zeros


class Row(TypedDict):
    """The bounds of one unknown, or one cut."""

    linear: float  # q, of an unknown.
    lower: float
    upper: float
    side: int  # 1 while it is held at `lower`, -1 at `upper`, and otherwise 0.
    multiplier: float
    next_multiplier: float  # What it would be with exactly the constraints that are now active.
    member: int  # Which row has this place in the KKT system.


class QuadraticProgram(NamedTuple):
    matrix: Array
    """P above C."""
    rows: Records[Row]
    answer: Array
    factor: Array
    """The KKT system, with its right-hand side as a last row."""


_VIOLATION, _INFEASIBLE = 1e-9, 1e-4
"""A constraint that is missed by the first becomes active. One that is still missed by the second cannot be met."""
_LEAST_PIVOT = 1e-14
"""A cut that repeats others gives way by this share of its own compliance, which leaves the system regular."""


def quadratic_program(unknowns: int, cuts: int = 0) -> QuadraticProgram:
    """Return an empty program with room for this many."""
    size = unknowns + cuts
    rows = zeros(Row, size)
    rows["upper"] = np.inf
    return QuadraticProgram(np.zeros((size, unknowns)), rows, np.zeros(unknowns), np.zeros((size + 1, size)))


@kernel
def solve_program(program: QuadraticProgram, cuts: int) -> bool:
    """Find the `answer` under the first `cuts`, and say whether there is one."""
    matrix, answer, rows = program.matrix, program.answer, program.rows[: len(program.answer) + cuts]
    added, worst = -1, np.inf
    for _ in range(6 * len(rows)):
        _solve_active(matrix, rows, answer, program.factor)
        if _release_one(rows, added):
            continue
        added, side, most, worst = -1, 0, _VIOLATION, 0.0
        for index, row in enumerate(rows):
            value = answer[index] if index < len(answer) else inner(matrix[index], answer)
            miss = max(row["lower"] - value, value - row["upper"])
            worst = max(worst, miss) if miss == miss else np.inf
            if miss > most and not row["side"]:
                added, side, most = index, 1 if value < row["lower"] else -1, miss
        if added < 0:
            break
        rows[added]["side"], rows[added]["multiplier"] = side, 0.0
    if not worst < _INFEASIBLE:
        for row in rows:
            row["side"] = 0
    return worst < _INFEASIBLE


@kernel
def _solve_active(matrix: Array, rows: Records[Row], answer: Array, factor: Array) -> None:
    """Set the `answer` and the next multipliers, with the active constraints as equations, by L D L'."""
    unknowns, free, size = len(answer), 0, 0
    for index, row in enumerate(rows):
        if index < unknowns:
            answer[index] = row["lower"] if row["side"] > 0 else row["upper"] if row["side"] else 0.0
            free += row["side"] == 0
        if (row["side"] == 0) == (index < unknowns):
            rows[size]["member"] = index
            size += 1
    right = factor[size]
    for i in range(size):
        index = rows[i]["member"]
        constant = -rows[index]["linear"] if i < free else rows[index]["lower"]
        right[i] = constant - inner(matrix[index], answer)
        for j in range(i + 1):
            entry = matrix[index, rows[j]["member"]] if j < free else 0.0
            for k in range(j):
                entry -= factor[i, k] * factor[k, j]
            if j < i:  # L is kept under the diagonal, and D L' over it.
                factor[j, i], factor[i, j] = entry, entry / factor[j, j]
                right[i] -= factor[i, j] * right[j]
        compliance = 0.0
        for k in range(free if i >= free else 0):
            compliance += factor[i, k] * factor[k, i]
        factor[i, i] = entry if i < free else min(entry, -_LEAST_PIVOT * (compliance + 1e-6))
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            right[i] -= factor[i, j] * right[j]
        right[i] /= factor[i, i]
        if i < free:
            answer[rows[i]["member"]] = right[i]
        else:
            rows[rows[i]["member"]]["next_multiplier"] = -right[i]
    for index in range(unknowns):
        if rows[index]["side"]:
            slope = rows[index]["linear"] + inner(matrix[index], answer)
            for i in range(free, size):
                slope += matrix[rows[i]["member"], index] * right[i]
            rows[index]["next_multiplier"] = rows[index]["side"] * slope


@kernel
def _release_one(rows: Records[Row], added: int) -> bool:
    """Move the multipliers towards the next ones until one falls to zero, and release its constraint.

    Only rounding could turn the one that was just `added` negative, and releasing it would go round in circles.
    """
    share, first = 1.0, -1
    for index, row in enumerate(rows):
        if row["side"] and row["next_multiplier"] < 0 and index != added:
            reach = row["multiplier"] / (row["multiplier"] - row["next_multiplier"])
            share, first = (reach, index) if reach <= share else (share, first)
    for row in rows:
        if row["side"]:
            row["multiplier"] = max((1 - share) * row["multiplier"] + share * row["next_multiplier"], 0.0)
    if first >= 0:
        rows[first]["side"] = 0
    return first >= 0


@kernel
def inner(a: Array, b: Array) -> float:
    """Return the dot product of two arrays."""
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total
