"""Releases a body or a robot from rest, with its joints held."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bathypod.base.errors import InputError, OffMapError
from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.base.stages import run_once
from bathypod.base.vectors import ZERO, AnyVector, wrap_angle
from bathypod.robot.description import Robot, as_robot
from bathypod.settings.overrides import Overrides
from bathypod.sim.fluid import wave_problems
from bathypod.sim.series import Reader, Recorder, Series
from bathypod.sim.simulator import MAX_DURATION, Simulator
from bathypod.sim.truth import greatest_tension

CLEARANCE = 0.5
"""How far above the seabed the lowest point starts, unless a height is given."""
_SINKAGE = 0.05
"""The ground is soft, so a start may be this far into it, or half of the root link's height if that is more."""


@dataclass(frozen=True)
class DropResult:
    """Of the root link, in the world frame."""

    mass: float
    volume: float
    wet_weight: float
    initial_acceleration: Array
    position: Array
    velocity: Array
    rpy: Array
    notes: tuple[str, ...]
    """What was mended in the URDF, or left out of it."""
    max_tension: float | None
    """The greatest anywhere along its tether."""
    problems: list[Problem]
    series: Series | None = field(default=None, repr=False, compare=False)
    """Its history, if that was asked for."""


def drop(
    robot: Robot | str | Path,
    height: float | None = None,
    rpy: AnyVector = ZERO,
    duration: float = 10.0,
    *,
    overrides: Overrides = None,
    series: bool = False,
    readers: Sequence[Reader] = (),
) -> DropResult:
    """Release a body or a robot from rest with its joints held, as `bathypod drop` does.

    `height` (m) is the root link's, and by default its lowest point starts 0.5 m above the seabed.
    `rpy` is in rad and `duration` in s. `series` and `readers` are as for `walk`.
    """
    robot = as_robot(robot, overrides)
    if not 0 < duration <= MAX_DURATION:
        raise InputError(f"the duration must be above 0 and at most {MAX_DURATION:g} s, not {duration:g}")
    if robot.settings.fixed_base:
        raise robot.settings.error(
            "fixed_base", "a robot that is bolted down, as a chain or a lone bellows is, cannot be dropped"
        )
    if not robot.skeleton.shapes:
        raise InputError(
            f"{robot.settings.source}: no link has a <collision> shape for the water or the seabed to act on"
        )
    loose = Simulator(replace(robot, settings=robot.settings.model_copy(update={"tether": None})), rigid=True)
    loose.place(rpy=rpy)
    touching = loose.root.position[2]
    if height is not None and height < touching - max(_SINKAGE, loose.standing_height / 2):
        raise InputError(
            f"at a height of {height:g} m it would start inside the seabed; "
            f"its root link is at {touching:z.3f} m when it just touches"
        )
    height = touching + CLEARANCE if height is None else height
    simulator = Simulator(robot, rigid=True, height=height)
    simulator.place(height, rpy)
    recorder = Recorder(simulator, duration if series else 0.0, readers)
    problems = wave_problems(robot)
    try:
        for remaining in range(round(duration / simulator.dt) or 1, 0, -simulator.steps_per_tick):
            run_once([recorder.stage])
            simulator.step(min(remaining, simulator.steps_per_tick))
        run_once([recorder.stage])
    except OffMapError as error:
        problems.append(Problem("left_map", str(error)))
    acceleration = _initial_acceleration(robot, height, rpy)
    root = simulator.root
    return DropResult(
        robot.mass,
        robot.volume,
        robot.wet_weight,
        acceleration,
        root.position,
        root.velocity,
        np.r_[root.rpy[:2], wrap_angle(root.rpy[2])],
        robot.skeleton.notes,
        greatest_tension(simulator.truth),
        problems,
        recorder.finish(),
    )


def _initial_acceleration(robot: Robot, height: float, rpy: AnyVector) -> Array:
    """From one step that is not split, and so feels only the forces at rest."""
    simulator = Simulator(robot, rigid=True, height=height)
    simulator.place(height, rpy)
    simulator.scene.history["first"] = 1.0
    simulator.step()
    return simulator.root.velocity / simulator.dt
