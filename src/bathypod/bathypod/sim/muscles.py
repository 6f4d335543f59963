"""The torques of muscles, joint springs and bench loads, and the step that keeps them stable."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from bathypod.base.compiled import inlined, kernel
from bathypod.base.errors import InputError
from bathypod.base.quantities import ATMOSPHERE
from bathypod.base.records import Array, Indices, Records, from_rows, zeros
from bathypod.base.vectors import fill, store
from bathypod.muscle.laws import Muscle, air_stiffness, felt_pressure, stiffest, tension
from bathypod.robot.chains import PointLoad, Spring, chain_of
from bathypod.robot.description import Robot
from bathypod.robot.dynamics import Dof, mass_matrix
from bathypod.robot.kinematics import Body, Frame, body_frames
from bathypod.robot.routing import Routes, add_segment_arms, place_segment
from bathypod.sim.hysteresis import Braid, move_braid
from bathypod.sim.valves import Air, build_air, move_air
from bathypod.stability.model import UP, add_load_gradient, chain_model, measure, spring_torque

_POSTURES = 6
_SHORTEST = 1e-7
_PHASE = 0.9
"""The radians of the fastest vibration in one step. The scheme diverges at 2."""


class MuscleSystem(NamedTuple):
    muscles: Records[Muscle]
    routes: Routes
    springs: Records[Spring]
    loads: Records[PointLoad]
    columns: Indices
    air: Air
    braids: Records[Braid]
    lengths: Array
    forces: Array
    floats: Indices
    """The hulls that bear each muscle's two ends, if it is in water and holds air."""
    volumes: Array
    """Of each muscle, as those hulls count it."""
    torques: Array
    """Of the muscles, over the last step."""
    arms: Array
    """A row of moment arms for each muscle, and the loads' gradient last. They are zero between uses."""
    courses: Array
    """The four vectors of each segment's `Course`, if a pin or an eyelet has friction."""


def build_muscle_system(robot: Robot) -> MuscleSystem:
    """Return the muscles at the file's pressures. A free robot gets no loads, since they stand in for its seabed."""
    count, listed = len(robot.joint_names), Counter[bytes]()
    for chain in robot.chains.values() if robot.settings.fixed_base else ():  # Chains may share a load.
        listed |= Counter(chain.loads[[i]].tobytes() for i in range(len(chain.loads)))
    loads, muscles = zeros(PointLoad, listed.total()), robot.muscles.records.copy()
    loads[:] = np.frombuffer(b"".join(listed.elements()), loads.dtype)
    muscles["strength"] *= robot.settings.sim.muscle_strength
    eyelets = robot.muscles.routes.segments["friction"]
    bodies, ends = np.unique(robot.muscles.ends[0], return_inverse=True)
    floats = len(robot.hulls) - len(bodies) + ends.reshape(-1, 2)
    return MuscleSystem(
        muscles,
        robot.muscles.routes,
        robot.springs,
        loads,
        np.arange(count),
        build_air(robot),
        from_rows(Braid, [(0.0, np.nan, 0.0)] * len(muscles)),
        np.zeros(len(muscles)),
        np.zeros(len(muscles)),
        floats[: len(muscles) if robot.settings.water.density and not robot.valves.has_water else 0],
        robot.muscles.volumes.copy(),
        np.zeros(count),
        np.zeros((len(muscles) + 1, count)),
        np.zeros((len(eyelets) if eyelets.any() or robot.pins.any() else 0, 4, 3)),
    )


@inlined
def apply_muscles(
    system: MuscleSystem,
    bodies: Records[Body],
    frames: Records[Frame],
    angles: Array,
    dofs: Records[Dof],
    ambient: float,
    dt: float,
) -> None:
    """Move the air, and pull on the joints."""
    measure_muscles(system, frames)
    if len(system.air.channels):
        move_air(system.air, system.muscles, system.lengths, ambient, dt)
    pull_muscles(system, bodies, frames, angles, dofs)


@inlined
def measure_muscles(system: MuscleSystem, frames: Records[Frame]) -> None:
    """Find the muscles' lengths and moment arms."""
    for index, muscle in enumerate(system.muscles):
        arms, routes, length = system.arms[index], system.routes, -muscle["tendon_length"]
        for at in range(muscle["first_segment"], muscle["end_segment"]):
            course = place_segment(routes.segments[at], frames)
            add_segment_arms(routes.segments[at], routes.crossings, frames, course, system.columns, arms)
            length += course.length
            if len(system.courses):
                for part, values in enumerate(course[:4]):
                    store(system.courses[at, part], values)
        system.lengths[index] = length


@inlined
def pull_muscles(
    system: MuscleSystem, bodies: Records[Body], frames: Records[Frame], angles: Array, dofs: Records[Dof]
) -> None:
    """Add the torques to the joints' forces. Muscles are internal, so a free root feels none."""
    routes, torques, lengths, gradient = system.routes, system.torques, system.lengths, system.arms[-1]
    fill(torques, 0.0)
    for index, muscle in enumerate(system.muscles):
        pressure, arms = system.air.pressures[muscle["channel"]], system.arms[index]
        if muscle["hysteresis"]:
            move_braid(system.braids[index], muscle, lengths[index], pressure)
            pressure = felt_pressure(muscle, pressure, system.braids[index]["slip"])
        force = system.forces[index] = tension(muscle, lengths[index], pressure)[0]
        first, last = routes.segments[muscle["first_segment"]], routes.segments[muscle["end_segment"] - 1]
        for crossing in range(first["first_crossing"], last["end_crossing"]):
            joint = routes.crossings[crossing]["joint"]
            torques[joint], arms[joint] = torques[joint] - force * arms[joint], 0.0
    if len(system.loads):
        add_load_gradient(system.loads, bodies, frames, UP, system.columns, gradient)
    for joint in range(len(angles)):
        spring = spring_torque(system.springs[joint], angles[joint])
        dofs[len(dofs) - len(angles) + joint]["force"] += torques[joint] + spring - gradient[joint]
        gradient[joint] = 0.0


def longest_step(robot: Robot, system: MuscleSystem) -> float:
    """Return the file's `sim.dt`, or less for the fastest vibration of muscles and springs, which are explicit.

    That is found standing and in a few bent postures, with every muscle as stiff as it can be, and its valve shut.
    """
    settings, skeleton, count = robot.settings, robot.skeleton, len(robot.joint_names)
    if not robot.muscles.names and not robot.springs["stiffness"].any():
        return settings.sim.dt
    whole = chain_of("", range(count), system.loads, zeros(PointLoad, 0), skeleton, robot.muscles)
    model, fastest = chain_model(robot, whole, settings.sim.muscle_strength), 0.0
    volumes = system.air.channels["spec"]["volume"][robot.muscles.records["channel"][whole.muscles]]
    volumes = (
        np.full_like(volumes, np.inf) if robot.valves.has_water else volumes
    )  # Water's step is implicit.
    ambient, most = ATMOSPHERE + settings.seabed_pressure, np.zeros(len(volumes))
    for bend in (np.zeros(count), *np.random.default_rng(0).uniform(-1, 1, (_POSTURES, count))):
        angles = np.clip(robot.stand + bend, skeleton.joints["lower"], skeleton.joints["upper"])
        measure(model, angles, body_frames(skeleton.bodies, angles), UP)
        _find_stiffest(model.muscles, model.lengths, ambient, volumes, most)
        stiffness = model.passive_hessian + model.moment_arms.T * most @ model.moment_arms
        try:
            mass = mass_matrix(robot, angles, floating=not settings.fixed_base, wet=0.0)
            whiten = np.linalg.inv(np.linalg.cholesky(mass))[:, -count:]
        except np.linalg.LinAlgError:  # A joint moves no mass, and the first step says which.
            return settings.sim.dt
        fastest = max(fastest, np.linalg.eigvalsh(whiten @ stiffness @ whiten.T)[-1])
    step = min(settings.sim.dt, _PHASE / math.sqrt(fastest or 1.0))
    if step < _SHORTEST:
        raise InputError(
            f"{settings.source}: the links are too light for their muscles and springs, "
            f"which would need a step of {step:.1g} s; check the links' masses"
        )
    return step


@kernel
def _find_stiffest(
    muscles: Records[Muscle], lengths: Array, ambient: float, volumes: Array, most: Array
) -> None:
    for index, muscle in enumerate(muscles):
        shut = air_stiffness(muscle, lengths[index], muscle["max_pressure"], ambient, volumes[index])
        most[index] = stiffest(muscle, lengths[index]) + shut
