"""The torques of muscles, joint springs and bench loads, and the step that keeps them stable."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from bathypod.compiled import kernel
from bathypod.muscle.laws import tension
from bathypod.robot.chains import LOAD
from bathypod.robot.description import Robot
from bathypod.robot.routing import Routes, add_length_gradient, muscle_length
from bathypod.sim.valves import valve_records
from bathypod.stability.energy import add_load_gradient, add_load_hessian, add_spring_terms, spring_torque
from bathypod.stability.statics import UP
from bathypod.vectors import Array, Indices, Records


class Rigging(NamedTuple):
    muscles: Records
    routes: Routes
    springs: Records
    loads: Records
    columns: Indices
    pressures: Array
    """In each channel. It is the start of `valve_pressures`, which goes on with the bellows."""
    valves: Records
    valve_pressures: Array
    torques: Array
    """Of the muscles, over the last step."""
    load_gradient: Array


def build_rigging(robot: Robot) -> Rigging:
    """At the file's pressures. A free robot gets no loads, since they stand in for its seabed."""
    count, loads = len(robot.joint_names), Counter[bytes]()
    for chain in robot.chains.values() if robot.settings.fixed_base else ():
        loads |= Counter(load.tobytes() for load in chain.loads)  # Several chains may list the same load.
    muscles, valves, channels = (
        robot.muscles.records.copy(),
        valve_records(robot),
        len(robot.muscles.pressures),
    )
    muscles["strength"] *= robot.settings.sim.muscle_strength
    pressures = np.r_[robot.muscles.pressures, np.zeros(len(valves) - channels)]
    return Rigging(
        muscles=muscles,
        routes=robot.muscles.routes,
        springs=robot.springs,
        loads=np.frombuffer(b"".join(loads.elements()), LOAD).copy(),
        columns=np.arange(count),
        pressures=pressures[:channels],
        valves=valves,
        valve_pressures=pressures,
        torques=np.zeros(count),
        load_gradient=np.zeros(count),
    )


@kernel
def apply_rigging(
    rigging: Rigging, bodies: Records, frames: Records, angles: Array, freedoms: Records
) -> None:
    """Add the torques to the joints' generalised forces. Muscles are internal, so a free root feels none."""
    torques, load_gradient = rigging.torques, rigging.load_gradient
    for joint in range(len(angles)):
        torques[joint] = load_gradient[joint] = 0.0
    for index in range(len(rigging.muscles)):
        muscle = rigging.muscles[index]
        length = muscle_length(muscle, rigging.routes, frames)
        force, _ = tension(muscle, length, rigging.pressures[muscle["channel"]])
        if force != 0:
            add_length_gradient(muscle, rigging.routes, frames, rigging.columns, -force, torques)
    add_load_gradient(rigging.loads, bodies, frames, UP, rigging.columns, load_gradient)
    for joint in range(len(angles)):
        spring = spring_torque(rigging.springs[joint], angles[joint])
        freedoms[len(freedoms) - len(angles) + joint]["force"] += (
            torques[joint] + spring - load_gradient[joint]
        )


def stiffest(rigging: Rigging, bodies: Records, frames: Records, angles: Array) -> Array:
    """The joints' stiffness matrix with every muscle taut at its rating, whichever pressures come later."""
    count = len(angles)
    stiffness = np.zeros((count, count))
    add_spring_terms(rigging.springs, angles, rigging.columns, np.zeros(count), stiffness)
    if len(rigging.loads):
        add_load_hessian(rigging.loads, bodies, frames, UP, rigging.columns, stiffness)
    slopes = np.zeros((len(rigging.muscles), count))
    for muscle, slope in zip(rigging.muscles, slopes, strict=True):
        length = max(muscle_length(muscle, rigging.routes, frames), muscle["rest_length"])
        pressures = [muscle["max_pressure"], *np.minimum(muscle["table_pressure"], muscle["max_pressure"])]
        most = max(tension(muscle, length, pressure)[1] for pressure in set(pressures))
        add_length_gradient(muscle, rigging.routes, frames, rigging.columns, math.sqrt(most), slope)
    return stiffness + slopes.T @ slopes
