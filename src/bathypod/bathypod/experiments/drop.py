"""Releases a body or a robot from rest, with its joints held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bathypod.base.arguments import Quantities, in_si, parse_list
from bathypod.base.errors import InputError, OffMapError
from bathypod.base.problems import Problem
from bathypod.base.records import Array
from bathypod.base.results import Fact, Progress
from bathypod.base.stages import run_once
from bathypod.base.vectors import ZERO, wrap_angle
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.experiments.saving import Saver
from bathypod.robot.description import Robot, as_robot
from bathypod.settings.overrides import Overrides
from bathypod.sim.fluid import wave_problems
from bathypod.sim.forces import Force
from bathypod.sim.series import Reader, Recorder, Series
from bathypod.sim.simulator import MAX_DURATION, Simulator
from bathypod.sim.truth import greatest_tension

CLEARANCE = 0.5
"""The lowest point starts this many metres above the seabed, unless a height is given."""
_SINKAGE = 0.05
"""The ground is soft, so a start may be this far into it, or half of the root link's height if that is more."""


@dataclass(frozen=True)
class DropResult:
    """How a body moved. Its vectors are those of the root link, in the world's frame."""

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
    """The greatest tension anywhere along its tether."""
    problems: list[Problem]
    series: Series | None = field(default=None, repr=False, compare=False)
    """Its history, if that was asked for."""
    duration: float = field(default=0.0, repr=False)

    def facts(self) -> Iterator[Fact]:
        """Give the lines of the command's summary."""
        yield "mass", f"{self.mass:.4g} kg"
        yield "volume", f"{self.volume * 1000:.4g} L"
        yield "wet weight", f"{self.wet_weight:.4g} N" + (", so it floats" if self.wet_weight < 0 else "")
        for label, values, unit in (
            ("initial acceleration", self.initial_acceleration, "m/s^2"),
            ("final position" if self.problems else f"position at {self.duration:g} s", self.position, "m"),
            ("velocity", self.velocity, "m/s"),
            ("roll, pitch, yaw", self.rpy, "rad"),
        ):
            yield label, f"{', '.join(f'{value:z.4f}' for value in values)} {unit}"
        if self.max_tension is not None:
            yield "greatest tension", f"{self.max_tension:.3g} N"


def drop(
    robot: Robot | str | Path,
    height: float | None = None,
    rpy: Quantities = ZERO,
    duration: float = 10.0,
    *,
    overrides: Overrides = None,
    forces: Sequence[Force] = (),
    series: bool = False,
    readers: Sequence[Reader] = (),
    csv: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> DropResult:
    """Release a body or a robot from rest with its joints held, as `bathypod drop` does.

    `height` (m) is the root link's, and by default its lowest point starts 0.5 m above the seabed.
    `rpy` is in rad and `duration` in s. The rest is as for `walk`.
    """
    robot = as_robot(robot, overrides)
    height, duration = in_si(height, "m", "height"), in_si(duration, "s", "duration")
    if not 0 < duration <= MAX_DURATION:
        raise InputError(f"the duration must be above 0 and at most {MAX_DURATION:g} s, not {duration:g}")
    angles = np.array(parse_list(rpy, "rad", "--rpy", 3))
    height = _starting_height(robot, height, angles)
    simulator, problems = _released(robot, height, angles, forces), wave_problems(robot)
    with Saver(None, csv, None, force, progress) as saver:
        recorder = Recorder(simulator, duration if series else 0.0, [*readers, *saver.readers])
        try:
            _fall(simulator, duration, recorder, saver.progress)
        except OffMapError as error:
            problems.append(Problem("left_map", str(error)))
        history, root = recorder.finish(), simulator.root
    return DropResult(
        robot.mass,
        robot.volume,
        robot.wet_weight,
        _released(robot, height, angles, forces).step_from_rest(),
        root.position,
        root.velocity,
        np.r_[root.rpy[:2], wrap_angle(root.rpy[2])],
        robot.skeleton.notes,
        greatest_tension(simulator.truth),
        problems,
        history,
        duration,
    )


def _starting_height(robot: Robot, height: float | None, rpy: Array) -> float:
    """Return the root link's, or refuse a drop that cannot start."""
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
    return touching + CLEARANCE if height is None else height


def _released(robot: Robot, height: float, rpy: Array, forces: Sequence[Force]) -> Simulator:
    simulator = Simulator(robot, rigid=True, height=height, forces=forces)
    simulator.place(height, rpy)
    return simulator


def _fall(simulator: Simulator, duration: float, recorder: Recorder, progress: Progress) -> None:
    """Record each tick, and the end, which may come within one."""
    steps, each = round(duration / simulator.dt) or 1, simulator.steps_per_tick
    for tick, done in enumerate(range(0, steps, each)):
        run_once([recorder.stage])
        simulator.step(min(steps - done, each))
        if tick % round(1 / CONTROL_PERIOD) == 0:
            progress(done / steps)
    run_once([recorder.stage])
