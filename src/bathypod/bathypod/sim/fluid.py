"""The water's forces on a robot's hulls, and the mass that it adds to their bodies."""

import math

from bathypod.base.compiled import inlined, kernel
from bathypod.base.problems import Problem
from bathypod.base.records import Records
from bathypod.base.vectors import (
    ZERO,
    Matrix,
    Vector,
    add,
    add_scaled,
    compose,
    cross,
    dot,
    matrix,
    rotate,
    scale,
    store,
    subtract,
    times,
    unrotate,
    vector,
)
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import add_masses, along, push, velocity_at
from bathypod.robot.kinematics import Body, Frame, point_on, point_rate
from bathypod.sea.model import follow_waves, water_met
from bathypod.sea.waves import wavelength
from bathypod.sim.scene import Scene
from bathypod.water.buoyancy import submerged_part
from bathypod.water.drag import drag
from bathypod.water.hull import Hull

_CROSSING = 0.1
"""The share of a hull's height that may cross the surface in one substep."""


def wave_problems(robot: Robot) -> list[Problem]:
    """Warn of a shape that is over a fifth of a wavelength across, which would scatter the waves."""
    size, settings = 2 * robot.hulls["half"].max(initial=0.0), robot.settings
    if not settings.water.waves.height or size <= (length := wavelength(settings)) / 5:
        return []
    text = (
        f"It has a shape of {size:.2g} m, which is too large for the wave theory: that holds up to a fifth of the "
        f"wavelength of {length:.2g} m. The waves' forces on it are not to be trusted."
    )
    return [Problem("too_large_for_waves", text)]


@inlined
def apply_water(scene: Scene) -> tuple[float, float]:
    """Add buoyancy and drag, and keep each body's added mass to that of the `wet` share of its hulls.

    Return the buoyancy's potential energy, and the longest substep that follows the hulls through the surface.
    """
    sea, origin, dt = scene.sea, vector(scene.root[0]["position"]), scene.clock[0]["dt"]
    gravity, density = sea.water[0]["gravity"], sea.water[0]["density"]
    changed, potential, power, longest = False, 0.0, 0.0, math.inf
    for index in range(len(scene.hulls)):
        hull = scene.hulls[index]
        motion, (rotation, centre) = scene.motions[hull["body"]], _pose(hull, scene.frames)
        up, (current, level) = rotation[2], water_met(sea, scene.flows[index], add(origin, centre))
        fraction, centroid = submerged_part(hull, up, level)

        store(motion["current"], current)
        velocity = subtract(velocity_at(motion, centre), current)
        spin = unrotate(rotation, vector(motion["spin"]))
        force, torque = drag(hull, unrotate(rotation, velocity), spin)
        if abs(level) < hull["reach"] + 2 * dt * abs(velocity[2] + current[2]):
            longest = min(longest, _crossing_time(hull, up, level, velocity[2] + current[2], spin))
        if fraction != scene.wet[index]:
            _slam(scene, hull, fraction - scene.wet[index], current)
            changed, scene.wet[index] = True, fraction

        lift = density * gravity * fraction * hull["displacement"]
        swelling = density * gravity * fraction * hull["swell"]  # The supply of air does its work.
        if len(sea.waves):  # Under a surface that moves, buoyancy has no potential.
            power += (lift + swelling) * (velocity[2] + dot(cross(centroid, up), spin))
        else:
            potential += lift * (level - dot(up, centroid))
            power += swelling * velocity[2] - lift * current[2]
        lift += swelling
        if fraction < 1:
            piercing = 4 * fraction * (1 - fraction)
            lift -= piercing * hull["wave_damping"] * math.sqrt(gravity) * velocity[2]
        force = rotate(rotation, add_scaled(scale(fraction, force), lift, up))
        torque = add_scaled(scale(fraction, torque), lift, cross(centroid, up))
        push(motion, centre, force, rotate(rotation, torque))
        power += dot(force, current)
    if changed:
        add_masses(scene.bodies, scene.hulls, scene.wet, scene.motions)
    scene.substep[0]["power"] += power
    return potential, longest


@kernel
def apply_waves(scene: Scene) -> None:
    """Bring the flow at each hull up to date, and add Morison's force, (rho V + M_a) times its acceleration."""
    sea, substep = scene.sea, scene.substep[0]
    for index, hull in enumerate(scene.hulls):
        motion, flow = scene.motions[hull["body"]], scene.flows[index]
        rotation, centre = _pose(hull, scene.frames)
        place, moving = add(scene.root[0]["position"], centre), velocity_at(motion, centre)
        surging = unrotate(rotation, follow_waves(sea, flow, place, moving, substep["time"]))
        fraction, centroid = submerged_part(hull, rotation[2], water_met(sea, flow, place)[1])
        displaced = fraction * sea.water[0]["density"] * (hull["displacement"] + hull["swell"])
        on_volume, on_added_mass = scale(displaced, surging), times(hull["added_mass"], surging)
        force = rotate(rotation, add_scaled(on_volume, fraction, on_added_mass))
        torque = rotate(rotation, cross(centroid, on_volume))
        push(motion, centre, force, torque)
        substep["power"] += dot(force, moving) + dot(torque, motion["spin"])


@inlined
def _pose(hull: Hull, frames: Records[Frame]) -> tuple[Matrix, Vector]:
    frame = frames[hull["body"]]
    return compose(matrix(frame["rotation"]), matrix(hull["rotation"])), point_on(frame, hull["position"])


@kernel
def _crossing_time(hull: Hull, up: Vector, level: float, rise: float, spin: Vector) -> float:
    """Return how soon the box around a hull could be a set share of its height further through the surface."""
    half, tipping = hull["core_half"], cross(up, spin)
    height, speed = 0.0, abs(rise)
    for axis in range(3):
        height += abs(up[axis]) * half[axis]
        speed += abs(tipping[axis]) * half[axis]
    gap = max(abs(level - dot(up, hull["core_centre"])) - height, 0.0)
    return (gap + 2 * _CROSSING * height) / speed


@kernel
def _gentleness(hull: Hull, body: Body, wetting_rate: float, gravity: float) -> float:
    """Return from 1 for a hull that bobs with its own waves, to 0 for one that strikes the water or is flung from it.

    A hull that strikes the water shares its momentum with the mass that it adds (von Karman, NACA TN 321), and
    gets none back when it leaves. One that bobs keeps its energy, which takes half of that impulse each way.
    Between the two, energy is only lost.
    """
    slowness = (gravity / (hull["reach"] * wetting_rate**2)) ** 2
    return (1 - 1 / (1 + slowness)) * min(body["mass"] / (max(vector(hull["added_mass"])) + 1e-300), 1.0)


@kernel
def _slam(scene: Scene, hull: Hull, wetted: float, current: Vector) -> None:
    """Add the impulse that brings a newly `wetted` share of a hull's added mass from rest to the hull's velocity."""
    elapsed = scene.history[0]["substep"]
    if not elapsed:
        return
    gentle = _gentleness(hull, scene.bodies[hull["body"]], wetted / elapsed, scene.sea.water[0]["gravity"])
    share, (rotation, centre) = max(wetted, 0.0) - gentle * abs(wetted) / 2, _pose(hull, scene.frames)
    dofs, velocity, spin = scene.dofs, scale(-1.0, current), ZERO
    index = last = len(dofs) - len(scene.frames) + hull["body"]
    while index >= 0:
        dof = dofs[index]
        velocity = add_scaled(velocity, dof["rate"], point_rate(dof, centre))
        spin, index = add_scaled(spin, dof["rate"], dof["spin"]), dof["parent"]
    linear = rotate(rotation, times(hull["added_mass"], unrotate(rotation, velocity)))
    angular = rotate(rotation, times(hull["added_inertia"], unrotate(rotation, spin)))
    while last >= 0:
        dof = dofs[last]
        dof["slam"] -= share * along(dof, linear, add(angular, cross(centre, linear)))
        last = dof["parent"]
