"""Sets a robot down on the seabed with its joints held, as for Yang et al.'s Figs. 3 and 4."""

from dataclasses import dataclass

import numpy as np

from bathypod.base.errors import InputError
from bathypod.base.stages import run_once
from bathypod.loop.measures import Odometer
from bathypod.robot.description import Robot
from bathypod.sim.simulator import Simulator

_BAND = 0.02
_AT_REST = 0.002
"""The most that it may move in the last quarter of the run, as a share of its sinkage."""
_MAX_SAMPLES = 6000


@dataclass(frozen=True)
class SettlingResult:
    """A robot that fell has none of these."""

    fell: bool
    sinkage: float | None = None
    """How far the root link goes down from where the feet first touch."""
    settling_time: float | None = None
    """From then on it stays within 2 % of that."""
    overshoot: float | None = None
    """How much further it goes on the way, as a share of the sinkage."""


def settle(robot: Robot, duration: float) -> SettlingResult:
    if robot.settings.fixed_base:
        raise robot.settings.error("fixed_base", "a robot that is bolted down cannot settle")
    simulator = Simulator(robot, rigid=True)
    start = simulator.root.position[2]
    odometer = Odometer(simulator, held=True)
    steps = max(round(duration / simulator.dt), 4)
    between = -(-steps // _MAX_SAMPLES)
    depths = np.zeros(steps // between + 1)
    for sample in range(1, len(depths)):
        simulator.step(between)
        run_once(odometer.stages)
        if odometer.fell_at:
            return SettlingResult(fell=True)
        depths[sample] = start - simulator.root.position[2]
    if depths[-1] <= 0:
        raise InputError(f"the robot does not sink; its wet weight is {robot.wet_weight:.3g} N")
    errors = np.abs(depths / depths[-1] - 1)
    if errors[-len(errors) // 4 :].max() > _AT_REST:
        raise InputError(f"the robot is still moving after {duration:g} s; give a longer duration")
    last = np.flatnonzero(errors > _BAND)[-1]
    crossing = last + (errors[last] - _BAND) / (errors[last] - errors[last + 1])
    return SettlingResult(
        fell=False,
        sinkage=float(depths[-1]),
        settling_time=float(crossing * between * simulator.dt),
        overshoot=float(depths.max() / depths[-1] - 1),
    )
