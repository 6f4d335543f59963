"""Gaussian elimination for systems so small that a call to LAPACK would cost more than their solution."""

from bathypod.base.compiled import kernel
from bathypod.base.records import Array


@kernel
def eliminate(system: Array) -> None:
    """Reduce [A | B] in place, so that B becomes A^-1 B. A singular A leaves it non-finite."""
    size, width = system.shape
    for step in range(size):
        pivot = step
        for row in range(step + 1, size):
            if abs(system[row, step]) > abs(system[pivot, step]):
                pivot = row
        inverse = 1 / system[pivot, step]
        for column in range(step, width):
            scaled = inverse * system[pivot, column]
            system[pivot, column] = system[step, column]
            system[step, column] = scaled
        for row in range(step + 1, size):
            factor = system[row, step]
            for column in range(step, width):
                system[row, column] -= factor * system[step, column]
    for step in range(size - 1, 0, -1):
        for row in range(step):
            for column in range(size, width):
                system[row, column] -= system[row, step] * system[step, column]


@kernel
def is_positive_definite(symmetric: Array) -> bool:
    """Say whether every pivot is positive. This destroys the matrix."""
    size = len(symmetric)
    for step in range(size):
        if not symmetric[step, step] > 0:
            return False
        for row in range(step + 1, size):
            factor = symmetric[row, step] / symmetric[step, step]
            for column in range(step + 1, size):
                symmetric[row, column] -= factor * symmetric[step, column]
    return True
