"""Whole ticks of a motor robot's walk in one kernel, for a run that nobody watches.

Once the gate is active, and with perfect sensors and one steady command, the loop decides nothing but numbers.
This calls the very kernels that its objects call, without the Python between them, which costs as much again.
"""

import numpy as np

from bathypod.compiled import bind, kernel
from bathypod.control.gait.generator import GaitGenerator, SteadyGait
from bathypod.control.gait.stride import advance_gait
from bathypod.control.safety.outputs import follow_targets
from bathypod.loop.control_loop import Tick
from bathypod.loop.odometer import Odometer, follow_root
from bathypod.robot.description import Robot
from bathypod.signals import CONTROL_PERIOD
from bathypod.sim.scene import Scene
from bathypod.sim.sensor_errors import SensorErrors
from bathypod.sim.simulator import Simulator
from bathypod.sim.step import FINE, take_steps
from bathypod.vectors import Array, Records, copy


def can_cruise(robot: Robot) -> bool:
    settings = robot.settings
    return not (
        robot.muscles.names
        or settings.bellows
        or settings.sensors.velocity
        or SensorErrors.wanted(settings.sensors)
    )


class Cruise:
    """Takes over from a control loop after its `last` tick. The loop cannot be used again."""

    def __init__(self, simulator: Simulator, gait: GaitGenerator, odometer: Odometer, last: Tick) -> None:
        self._simulator = simulator
        self._cruise = bind(
            _cruise, simulator.scene, simulator.dt, simulator.steps_per_tick, gait.steady(),
            np.array(last.requests.positions), np.array(last.commands.positions), odometer.lowest, odometer.track,
            then=(0, 0),
        )  # fmt: skip

    def run(self, ticks: int) -> bool:
        """Says whether the robot is still on its feet. It stops at the tick of a fall."""
        outcome, steps, upright = self._cruise(round(self._simulator.time / CONTROL_PERIOD), ticks)
        self._simulator.count_steps(outcome, steps)
        return upright


@kernel
def _cruise(
    scene: Scene,
    dt: float,
    steps: int,
    gait: SteadyGait,
    targets: Array,
    commands: Array,
    lowest: float,
    tracks: Records,
    first: int,
    ticks: int,
) -> tuple[int, int, bool]:
    for tick in range(ticks):
        # Rounded as the loop's clock rounds it, so that both give the same bits.
        elapsed = (first + tick) * CONTROL_PERIOD - (first + tick - 1) * CONTROL_PERIOD
        advance_gait(
            gait.state, gait.legs, gait.calibration, gait.forward, gait.turn,
            scene.angles, scene.root[0]["orientation"], np.nan, elapsed, gait.last_targets, targets,
        )  # fmt: skip
        copy(targets, gait.last_targets)
        follow_targets(scene.joints, targets, CONTROL_PERIOD, commands)
        outcome, done = take_steps(scene, dt, steps)
        if outcome != FINE:
            return outcome, tick * steps + done, True
        for joint in range(len(commands)):
            scene.drives[joint]["target"] = commands[joint]
        if not follow_root(scene.world, scene.bumps, scene.root, scene.points, lowest, tracks):
            return FINE, (tick + 1) * steps, False
    return FINE, ticks * steps, True
