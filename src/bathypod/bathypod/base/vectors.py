"""Three-vectors and 3 x 3 matrices as tuples, which kernels keep in registers.

Each function reads tuples or arrays and returns tuples. A matrix is a tuple of rows.
"""

import math
from typing import TypeAlias

from bathypod.base.compiled import fused, inlined
from bathypod.base.records import Array

Vector: TypeAlias = tuple[float, float, float]
Matrix: TypeAlias = tuple[Vector, Vector, Vector]
AnyVector: TypeAlias = Vector | Array

ZERO: Vector = (0.0, 0.0, 0.0)


@inlined
def vector(a: AnyVector) -> Vector:
    return a[0], a[1], a[2]


@inlined
def matrix(m: Array) -> Matrix:
    return (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2])


@inlined
def diagonal(values: AnyVector) -> Matrix:
    return (values[0], 0.0, 0.0), (0.0, values[1], 0.0), (0.0, 0.0, values[2])


@inlined
def store(out: Array, a: AnyVector) -> None:
    out[0], out[1], out[2] = a[0], a[1], a[2]


@inlined
def store_matrix(out: Array, m: Matrix) -> None:
    out[0, 0], out[0, 1], out[0, 2] = m[0]
    out[1, 0], out[1, 1], out[1, 2] = m[1]
    out[2, 0], out[2, 1], out[2, 2] = m[2]


@inlined
def add(a: AnyVector, b: AnyVector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: AnyVector, b: AnyVector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scale(factor: float, a: AnyVector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inlined
def add_scaled(a: AnyVector, factor: float, b: AnyVector) -> Vector:
    """Return a + factor b."""
    return fused(factor, b[0], a[0]), fused(factor, b[1], a[1]), fused(factor, b[2], a[2])


@inlined
def times(a: AnyVector, b: AnyVector) -> Vector:
    """Return diag(a) b."""
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def dot(a: AnyVector, b: AnyVector) -> float:
    return fused(a[0], b[0], fused(a[1], b[1], a[2] * b[2]))


@inlined
def cross(a: AnyVector, b: AnyVector) -> Vector:
    return fused(a[1], b[2], -a[2] * b[1]), fused(a[2], b[0], -a[0] * b[2]), fused(a[0], b[1], -a[1] * b[0])


@inlined
def norm(a: AnyVector) -> float:
    return math.sqrt(dot(a, a))


@inlined
def rotate(m: Matrix, a: AnyVector) -> Vector:
    """Return m a."""
    return dot(m[0], a), dot(m[1], a), dot(m[2], a)


@inlined
def unrotate(m: Matrix, a: AnyVector) -> Vector:
    """Return m^T a."""
    return rotate(transpose(m), a)


@inlined
def compose(m: Matrix, n: Matrix) -> Matrix:
    """Return m n."""
    return unrotate(n, m[0]), unrotate(n, m[1]), unrotate(n, m[2])


@inlined
def transpose(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@inlined
def axis_rotation(axis: AnyVector, angle: float) -> Matrix:
    """Return the rotation by `angle` about a unit axis."""
    x, y, z = scale(math.sin(angle / 2), axis)
    return quaternion_rotation(x, y, z, math.cos(angle / 2))


@inlined
def quaternion_rotation(x: float, y: float, z: float, w: float) -> Matrix:
    """Return the rotation of a unit quaternion, in ROS's order."""
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)),
        (2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)),
        (2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)),
    )


@inlined
def roll_pitch_yaw(m: Matrix) -> Vector:
    """Return the angles about fixed x, y and z that give a rotation, as URDF writes them."""
    level = math.hypot(m[2][1], m[2][2])
    pitch = math.atan2(-m[2][0], level)
    if level < 1e-9:  # Pointing straight up or down, roll and yaw are one angle.
        return 0.0, pitch, math.atan2(-m[0][1], m[1][1])
    return math.atan2(m[2][1], m[2][2]), pitch, math.atan2(m[1][0], m[0][0])


@inlined
def wrap_angle(angle: float) -> float:
    """Return the same angle in [-pi, pi)."""
    return (angle + math.pi) % (2 * math.pi) - math.pi


@inlined
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inlined
def solve(m: Matrix, a: AnyVector) -> Vector:
    """Return m^-1 a."""
    columns = cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])
    return scale(1 / dot(m[0], columns[0]), unrotate(columns, a))


@inlined
def fill(values: Array, value: float) -> None:
    for index in range(values.size):
        values.flat[index] = value


@inlined
def copy(source: Array, target: Array) -> None:
    """Copy an array into the start of `target`."""
    for index in range(source.size):
        target.flat[index] = source.flat[index]


@inlined
def approach(value: float, goal: float, step: float) -> float:
    return clamp(goal, value - step, value + step)
