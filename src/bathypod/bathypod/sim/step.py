"""One step of semi-implicit Euler: velocities from the forces, then positions from the new velocities."""

import math

from bathypod.compiled import kernel
from bathypod.robot.kinematics import place_bodies
from bathypod.sim.contact import find_contacts, move_anchors
from bathypod.sim.drives import finish_motors, load_freedoms, saturate_motors, start_motors
from bathypod.sim.dynamics import apply_inertia, apply_weight, gather, propagate_motion
from bathypod.sim.factor import factorise, unwhiten, whiten
from bathypod.sim.fluid import add_masses, apply_water
from bathypod.sim.impulses import solve_impulses
from bathypod.sim.joint_limits import find_limits
from bathypod.sim.muscles import apply_rigging
from bathypod.sim.scene import Scene
from bathypod.sim.valves import advance_valves, ambient_pressure, count_air
from bathypod.vectors import (
    Array,
    Record,
    Records,
    add,
    cross,
    dot,
    norm,
    quaternion_rotation,
    scale,
    store,
    store_matrix,
)

FINE, MASSLESS, DIVERGED = range(3)

_RUNAWAY = 1e5
"""A speed in m/s or rad/s that only a step which is blowing up reaches."""


@kernel
def take_steps(scene: Scene, dt: float, count: int) -> tuple[int, int]:
    """Returns how it ended, and how many steps were done. A step that fails leaves the state as it was."""
    world, root, bodies, joints = scene.world[0], scene.root[0], scene.bodies, scene.joints
    frames, motions, freedoms, drives = scene.frames, scene.motions, scene.freedoms, scene.drives
    angles, factor, change = scene.angles, scene.factor, scene.change
    first_joint = len(freedoms) - len(joints)
    rigging, ambient = scene.rigging, ambient_pressure(world, root["position"][2])
    for done in range(count):
        advance_valves(rigging.valves, ambient, dt, rigging.valve_pressures)
        place(root, bodies, angles, frames)
        propagate_motion(root, bodies, frames, freedoms, motions)
        apply_weight(world["gravity"], bodies, frames, motions)
        if apply_water(world, root, scene.hulls, frames, motions, scene.wet):
            add_masses(bodies, scene.hulls, scene.wet, motions)
        apply_inertia(frames, motions)
        gather(bodies, motions, freedoms, scene.mass)
        apply_rigging(rigging, bodies, frames, angles, freedoms)

        touching = find_contacts(world, scene.bumps, root, frames, motions, scene.points, dt, scene.contacts)
        contacts = scene.contacts[:touching]
        limits = scene.limits[: find_limits(joints, angles, freedoms, dt, scene.limits)]
        start_motors(drives, angles, freedoms, dt)
        while True:
            load_freedoms(drives, joints, freedoms, dt, change, scene.extra_mass)
            if factorise(freedoms, scene.mass, scene.extra_mass, factor) >= 0:
                return MASSLESS, done
            whiten(freedoms, factor, change, len(freedoms) - 1)
            solve_impulses(
                freedoms, factor, first_joint, world["friction"], contacts, limits, scene.rows, change
            )
            unwhiten(freedoms, factor, change)
            if not saturate_motors(drives, change[first_joint:]):
                break

        for index in range(len(freedoms)):
            if not abs(freedoms[index]["rate"] + change[index]) < _RUNAWAY:
                return DIVERGED, done
        _integrate(change, dt, root, freedoms, angles)
        finish_motors(drives, change[first_joint:], freedoms, rigging.torques, dt)
        move_anchors(world, contacts, dt, scene.points)
    count_air(rigging.valves, rigging.muscles, rigging.routes, frames, ambient, rigging.valve_pressures)
    return FINE, count


@kernel
def place(root: Record, bodies: Records, angles: Array, frames: Records) -> None:
    """Each body's frame, in the world's axes and from the root link's position."""
    q = root["orientation"]
    store_matrix(frames[0]["rotation"], quaternion_rotation(q[0], q[1], q[2], q[3]))
    place_bodies(bodies, angles, frames)


@kernel
def _integrate(change: Array, dt: float, root: Record, freedoms: Records, angles: Array) -> None:
    for index in range(len(freedoms)):
        freedoms[index]["rate"] += change[index]
    first_joint = len(freedoms) - len(angles)
    for index in range(len(angles)):
        angles[index] += dt * freedoms[first_joint + index]["rate"]
    if first_joint:
        store(root["acceleration"], scale(1 / dt, change))
        store(root["velocity"], add(root["velocity"], change))
        store(root["spin"], add(root["spin"], change[3:]))
        store(root["position"], add(root["position"], scale(dt, root["velocity"])))
        _turn(root["orientation"], root["spin"], dt)


@kernel
def _turn(quaternion: Array, spin: Array, dt: float) -> None:
    rate = norm(spin)
    if rate > 0:
        axis, cosine = scale(math.sin(rate * dt / 2) / rate, spin), math.cos(rate * dt / 2)
        part = add(add(scale(cosine, quaternion), scale(quaternion[3], axis)), cross(axis, quaternion))
        scalar = cosine * quaternion[3] - dot(axis, quaternion)
        size = math.sqrt(dot(part, part) + scalar**2)
        store(quaternion, scale(1 / size, part))
        quaternion[3] = scalar / size
