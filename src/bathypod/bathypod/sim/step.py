"""One step of semi-implicit Euler: velocities from the forces, then positions from the new velocities."""

import math

from bathypod.base.compiled import inlined, kernel
from bathypod.base.records import Array, Records
from bathypod.base.vectors import (
    Vector,
    add,
    cross,
    dot,
    norm,
    quaternion_rotation,
    scale,
    store,
    store_matrix,
    vector,
)
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.robot.dynamics import (
    Dof,
    Motion,
    add_masses,
    apply_inertia,
    apply_weight,
    gather,
    propagate_motion,
    velocity_at,
)
from bathypod.robot.kinematics import Body, Frame, place_bodies, point_on, point_rate
from bathypod.sea.model import Sea, ambient_pressure, is_surveyed
from bathypod.sim.accuracy import MAX_SUBSTEPS, accurate_substep, energy_is_sound, next_substep, size
from bathypod.sim.contact import GroundContact, find_contacts, move_anchors
from bathypod.sim.drives import finish_motors, load_dofs, saturate_motors, start_motors
from bathypod.sim.fluid import apply_water
from bathypod.sim.impulses import factorise, find_limits, solve_impulses, unwhiten, whiten
from bathypod.sim.muscles import apply_muscles
from bathypod.sim.scene import Clock, Push, Root, Scene
from bathypod.sim.tether import Tether, swing_tether

MASSLESS, DIVERGED, GAINED_ENERGY, OFF_MAP = range(4)

_RUNAWAY = 1e5
"""A speed in m/s or rad/s that only a step which is blowing up reaches."""


@kernel
def take_steps(scene: Scene) -> bool:
    """Take the clock's steps, and say whether one failed. A substep that fails leaves the state as it was."""
    sea, root, bodies, joints, clock = scene.sea, scene.root[0], scene.bodies, scene.joints, scene.clock[0]
    frames, motions, dofs, drives, system = (
        scene.frames,
        scene.motions,
        scene.dofs,
        scene.drives,
        scene.muscles,
    )
    angles, factor, change, history = scene.angles, scene.factor, scene.change, scene.history[0]
    first_joint, dt, ground = len(dofs) - len(joints), clock["dt"], sea.ground[0]
    count, clock["to_take"] = clock["to_take"], clock["steps_per_tick"]
    ambient, system.air.supply[0]["swell"] = ambient_pressure(sea, vector(root["position"]), clock["time"])
    if len(sea.heights) and first_joint and not _is_on_map(sea, root, scene.contacts[: clock["touching"]]):
        return _fail(clock, OFF_MAP)
    for _ in range(count):
        left = dt
        for _ in range(MAX_SUBSTEPS):
            origin, time = vector(root["position"]), clock["time"] + (dt - left)
            place(root, bodies, angles, frames)
            propagate_motion(bodies, frames, dofs, motions)
            raised = apply_weight(sea.water[0]["gravity"], origin[2], bodies, frames, motions)
            wetted, sunk, supply, longest = apply_water(
                sea,
                origin,
                time,
                bodies,
                scene.hulls,
                frames,
                motions,
                dofs,
                scene.wet,
                scene.flows,
                history,
                dt,
            )
            if wetted:
                add_masses(bodies, scene.hulls, scene.wet, motions)
            energy = apply_inertia(frames, motions)
            gather(bodies, motions, dofs, scene.mass)
            longest = min(longest, accurate_substep(history, dofs, factor, energy, change))
            h = next_substep(history, longest, dt, left)
            apply_muscles(system, bodies, frames, angles, dofs, ambient, h)
            if clock["time"] < clock["pushed_until"]:
                _apply_pushes(scene.pushes, clock["time"], frames, dofs)
            if len(scene.tether.nodes):
                _apply_tether(scene.tether, sea, origin, frames, motions, dofs, time, h)

            touching = clock["touching"] = find_contacts(
                sea, origin, frames, motions, scene.points, h, scene.contacts
            )
            contacts = scene.contacts[:touching]
            limits = scene.limits[: find_limits(joints, angles, dofs, dt, scene.limits)]
            for limit in limits:  # A stop takes a whole step to undo an overshoot, however that is split.
                limit["least"], limit["most"] = limit["least"] * (h / dt), limit["most"] * (h / dt)
            start_motors(drives, angles, dofs, h)
            while True:
                load_dofs(drives, joints, dofs, h, change, scene.extra_mass)
                for index in range(len(dofs) if wetted else 0):
                    change[index] += dofs[index]["slam"]
                if factorise(dofs, scene.mass, scene.extra_mass, factor) >= 0:
                    return _fail(clock, MASSLESS)
                whiten(dofs, factor, change, len(dofs) - 1)
                solve_impulses(
                    dofs, factor, first_joint, ground["friction"], contacts, limits, scene.rows, change
                )
                history["change"] = size(change)
                unwhiten(dofs, factor, change)
                if not saturate_motors(drives, change[first_joint:]):
                    break

            for index in range(len(dofs)):
                if not abs(dofs[index]["rate"] + change[index]) < _RUNAWAY:
                    return _fail(clock, DIVERGED)
            current = motions[0]["current"]
            if not energy_is_sound(history, dofs, scene.mass, change, raised + sunk, supply, current, h):
                return _fail(clock, GAINED_ENERGY)
            _integrate(change, h, root, dofs, angles)
            finish_motors(drives, change[first_joint:], dofs, system.torques, h)
            move_anchors(ground, contacts, h, scene.points)
            history["substep"], left = h, left - h
            if left == 0:
                break
        else:
            return _fail(clock, DIVERGED)
        clock["steps"] += 1
        clock["time"] = clock["steps"] / clock["steps_per_tick"] * CONTROL_PERIOD
    return False


@kernel
def _fail(clock: Clock, failure: int) -> bool:
    clock["failure"] = failure
    return True


@kernel
def _apply_pushes(pushes: Records[Push], time: float, frames: Records[Frame], dofs: Records[Dof]) -> None:
    for push in pushes:
        if time < push["until"]:
            _pull(
                dofs,
                frames,
                push["body"],
                point_on(frames[push["body"]], push["point"]),
                vector(push["force"]),
            )


@kernel
def _apply_tether(
    tether: Tether,
    sea: Sea,
    origin: Vector,
    frames: Records[Frame],
    motions: Records[Motion],
    dofs: Records[Dof],
    time: float,
    dt: float,
) -> None:
    body = tether.line[0]["body"]
    point = point_on(frames[body], tether.line[0]["point"])
    force = swing_tether(tether, sea, add(origin, point), velocity_at(motions[body], point), time, dt)
    _pull(dofs, frames, body, point, force)


@kernel
def _pull(dofs: Records[Dof], frames: Records[Frame], body: int, point: Vector, force: Vector) -> None:
    index = len(dofs) - len(frames) + body
    while index >= 0:
        dofs[index]["force"] += dot(force, point_rate(dofs[index], point))
        index = dofs[index]["parent"]


@kernel
def _is_on_map(sea: Sea, root: Root, contacts: Records[GroundContact]) -> bool:
    x, y, _ = vector(root["position"])
    is_on = is_surveyed(sea, x, y)
    for contact in contacts:
        is_on &= is_surveyed(sea, x + contact["position"][0], y + contact["position"][1])
    return is_on


@kernel
def place(root: Root, bodies: Records[Body], angles: Array, frames: Records[Frame]) -> None:
    """Each body's frame, in the world's axes and from the root link's position."""
    q = root["orientation"]
    store_matrix(frames[0]["rotation"], quaternion_rotation(q[0], q[1], q[2], q[3]))
    place_bodies(bodies, angles, frames)


@inlined
def _integrate(change: Array, dt: float, root: Root, dofs: Records[Dof], angles: Array) -> None:
    for index in range(len(dofs)):
        dof = dofs[index]
        dof["rate"] += change[index]
        dof["gained"], dof["slam"] = change[index], 0.0
    first_joint = len(dofs) - len(angles)
    for index in range(len(angles)):
        angles[index] += dt * dofs[first_joint + index]["rate"]
    if first_joint:
        store(root["acceleration"], scale(1 / dt, change))
        velocity = dofs[0]["rate"], dofs[1]["rate"], dofs[2]["rate"]
        store(root["position"], add(root["position"], scale(dt, velocity)))
        _turn(root["orientation"], (dofs[3]["rate"], dofs[4]["rate"], dofs[5]["rate"]), dt)


@inlined
def _turn(quaternion: Array, spin: Vector, dt: float) -> None:
    rate = norm(spin)
    if rate > 0:
        axis, cosine = scale(math.sin(rate * dt / 2) / rate, spin), math.cos(rate * dt / 2)
        part = add(add(scale(cosine, quaternion), scale(quaternion[3], axis)), cross(axis, quaternion))
        scalar = cosine * quaternion[3] - dot(axis, quaternion)
        size = math.sqrt(dot(part, part) + scalar**2)
        store(quaternion, scale(1 / size, part))
        quaternion[3] = scalar / size
