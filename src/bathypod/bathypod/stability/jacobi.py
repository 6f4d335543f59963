"""The eigenvalues of a small symmetric matrix inside a kernel, where a call to LAPACK costs far more."""

import math

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array


@kernel
def diagonalise(matrix: Array, vectors: Array) -> int:
    """Diagonalise a matrix in place by Jacobi's rotations, and return the index of its least eigenvalue.

    The eigenvectors are left in the rows of `vectors`.
    """
    size = len(matrix)
    for row in range(size):
        for column in range(size):
            vectors[row, column] = row == column
    for _ in range(30):
        rotated = False
        for p in range(size):
            for q in range(p + 1, size):
                if abs(matrix[p, q]) > 1e-13 * (abs(matrix[p, p]) + abs(matrix[q, q])):
                    _rotate(matrix, vectors, p, q)
                    rotated = True
        if not rotated:
            break
    least = 0
    for row in range(size):
        if matrix[row, row] < matrix[least, least]:
            least = row
    return least


@inlined
def _rotate(matrix: Array, vectors: Array, p: int, q: int) -> None:
    """Zero the entry p, q."""
    ratio = (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
    tangent = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + 1))
    cosine = 1 / math.sqrt(tangent * tangent + 1)
    sine, shift = tangent * cosine, tangent * matrix[p, q]
    matrix[p, p] -= shift
    matrix[q, q] += shift
    matrix[p, q] = matrix[q, p] = 0.0
    for k in range(len(matrix)):
        if k != p and k != q:
            a, b = matrix[p, k], matrix[q, k]
            matrix[p, k] = matrix[k, p] = cosine * a - sine * b
            matrix[q, k] = matrix[k, q] = sine * a + cosine * b
        a, b = vectors[p, k], vectors[q, k]
        vectors[p, k], vectors[q, k] = cosine * a - sine * b, sine * a + cosine * b
