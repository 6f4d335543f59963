"""Full 6 x 6 inertias, which added mass needs: a rigid body's ten parameters cannot hold it.

An inertia is three matrices (A, B, C), with momentum A v + B w and angular momentum B^T v + C w.
"""

from typing import TypeAlias

from bathypod.compiled import kernel
from bathypod.vectors import (
    ZERO,
    AnyVector,
    Array,
    Matrix,
    Vector,
    add,
    compose,
    cross,
    matrix,
    rotate,
    store_matrix,
    transpose,
    unrotate,
)

Inertia: TypeAlias = tuple[Matrix, Matrix, Matrix]

NO_MATRIX: Matrix = (ZERO, ZERO, ZERO)


@kernel
def read_inertia(blocks: Array) -> Inertia:
    return matrix(blocks[0]), matrix(blocks[1]), matrix(blocks[2])


@kernel
def store_inertia(blocks: Array, inertia: Inertia) -> None:
    store_matrix(blocks[0], inertia[0])
    store_matrix(blocks[1], inertia[1])
    store_matrix(blocks[2], inertia[2])


@kernel
def add_inertias(one: Inertia, other: Inertia) -> Inertia:
    return _plus(one[0], other[0]), _plus(one[1], other[1]), _plus(one[2], other[2])


@kernel
def momentum(inertia: Inertia, velocity: AnyVector, spin: AnyVector) -> tuple[Vector, Vector]:
    linear, coupling, angular = inertia
    return (
        add(rotate(linear, velocity), rotate(coupling, spin)),
        add(unrotate(coupling, velocity), rotate(angular, spin)),
    )


@kernel
def placed(inertia: Inertia, rotation: Matrix, position: Vector) -> Inertia:
    """An inertia given in a frame at this pose, about the origin of the outer frame."""
    linear, coupling = _symmetric(_turned(inertia[0], rotation)), _turned(inertia[1], rotation)
    shifted = _plus(coupling, _crossed(position, linear))
    transfer = _plus(
        _crossed(position, transpose(coupling)), transpose(_crossed(position, transpose(shifted)))
    )
    return linear, shifted, _symmetric(_plus(_turned(inertia[2], rotation), transfer))


@kernel
def _turned(m: Matrix, rotation: Matrix) -> Matrix:
    return compose(compose(rotation, m), transpose(rotation))


@kernel
def _symmetric(m: Matrix) -> Matrix:
    """Mirrors the upper half, so that the compiler can skip the lower."""
    return m[0], (m[0][1], m[1][1], m[1][2]), (m[0][2], m[1][2], m[2][2])


@kernel
def _crossed(a: Vector, m: Matrix) -> Matrix:
    """-m [a]x."""
    return cross(a, m[0]), cross(a, m[1]), cross(a, m[2])


@kernel
def _plus(m: Matrix, n: Matrix) -> Matrix:
    return add(m[0], n[0]), add(m[1], n[1]), add(m[2], n[2])
