"""The gradient and Hessian of a chain's potential energy, one kernel for each of its sources.

Each adds to its outputs, at the places that `columns` gives the joints. `up` is the unit vector against
gravity, along the axes that `frames` are given in. The gradient is the negative of the joints' torque.
"""

from bathypod.compiled import kernel
from bathypod.muscle.laws import tension
from bathypod.robot.kinematics import point_on, point_rate
from bathypod.robot.routing import Routes, add_length_gradient, add_length_hessian, muscle_length
from bathypod.vectors import Array, Indices, Record, Records, Vector, add, cross, dot, matrix, rotate, scale


@kernel
def add_muscle_terms(
    muscles: Records,
    routes: Routes,
    frames: Records,
    columns: Indices,
    pressures: Array,
    slope: Array,
    gradient: Array,
    hessian: Array,
) -> tuple[int, float]:
    """Add F dl and K dl dl^T + F d2l for each muscle of length l; `slope` is scratch, like `gradient`.

    Returns how many are taut, and the sum of K |dl|^2: the size of the terms that may cancel in the Hessian.
    """
    taut, size = 0, 0.0
    for index in range(len(muscles)):
        muscle = muscles[index]
        length = muscle_length(muscle, routes, frames)
        force, stiffness = tension(muscle, length, pressures[muscle["channel"]])
        if force == 0:
            continue
        taut += 1
        for row in range(len(slope)):
            slope[row] = 0.0
        add_length_gradient(muscle, routes, frames, columns, 1.0, slope)
        add_length_hessian(muscle, routes, frames, columns, force, hessian)
        for row in range(len(slope)):
            if slope[row] != 0:
                gradient[row] += force * slope[row]
                size += stiffness * slope[row] ** 2
                for column in range(len(slope)):
                    hessian[row, column] += stiffness * (slope[row] * slope[column])
    return taut, size


@kernel
def add_load_gradient(
    loads: Records, bodies: Records, frames: Records, up: Vector, columns: Indices, gradient: Array
) -> None:
    """A steady force f at the point p has the energy -f . p."""
    for index in range(len(loads)):
        point, force = _place(loads[index], frames, up)
        body = loads[index]["body"]
        while body > 0:
            if columns[body - 1] >= 0:
                gradient[columns[body - 1]] -= dot(force, point_rate(frames[body], point))
            body = bodies[body]["parent"]


@kernel
def add_load_hessian(
    loads: Records, bodies: Records, frames: Records, up: Vector, columns: Indices, hessian: Array
) -> None:
    """A joint turns the velocity that each joint beyond it gives the point: d2p = w_inner x v_outer."""
    for index in range(len(loads)):
        point, force = _place(loads[index], frames, up)
        outer = loads[index]["body"]
        while outer > 0:
            lever, column, inner = cross(force, point_rate(frames[outer], point)), columns[outer - 1], outer
            while inner > 0 and column >= 0:
                row = columns[inner - 1]
                if row >= 0:
                    hessian[row, column] += dot(frames[inner]["spin"], lever)
                    if row != column:
                        hessian[column, row] += dot(frames[inner]["spin"], lever)
                inner = bodies[inner]["parent"]
            outer = bodies[outer]["parent"]


@kernel
def spring_torque(spring: Record, angle: float) -> float:
    return spring["stiffness"] * (spring["rest_angle"] - angle)


@kernel
def add_spring_terms(
    springs: Records, angles: Array, columns: Indices, gradient: Array, hessian: Array
) -> None:
    for joint in range(len(springs)):
        if columns[joint] >= 0:
            gradient[columns[joint]] -= spring_torque(springs[joint], angles[joint])
            hessian[columns[joint], columns[joint]] += springs[joint]["stiffness"]


@kernel
def _place(load: Record, frames: Records, up: Vector) -> tuple[Vector, Vector]:
    """A load's point and its force."""
    force = add(rotate(matrix(frames[0]["rotation"]), load["force"]), scale(load["lift"], up))
    return point_on(frames[load["body"]], load["position"]), force
