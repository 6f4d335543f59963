"""Runs the control loop over the simulator, with the measures and the history that need its truth."""

from collections.abc import Callable, Sequence

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.errors import InputError, OffMapError
from bathypod.base.records import Array
from bathypod.base.stages import Stage
from bathypod.devices.bus import POSITIONS, Bus
from bathypod.devices.signals import CONTROL_PERIOD, Controller
from bathypod.loop.control_loop import ControlLoop, Tick, is_controlled
from bathypod.loop.measures import Odometer, margin_stages
from bathypod.robot.description import Robot
from bathypod.sim.forces import Force
from bathypod.sim.release import NUDGE
from bathypod.sim.series import Reader, Recorder
from bathypod.sim.simulator import MAX_DURATION, Simulator
from bathypod.stability.statics import Statics

Observer = Callable[[Tick, Simulator], None]
"""An observer is called at every tick, while the simulator is still at that tick."""


class SimulatedLoop(ControlLoop):
    """A `ControlLoop` whose plant is a `Simulator`. A fall or the edge of the map is trouble too."""

    def __init__(
        self,
        robot: Robot,
        controller: Controller | None = None,
        observers: Sequence[Observer] = (),
        readers: Sequence[Reader] = (),
        keep: float = 0.0,
        plant: Simulator | None = None,
    ) -> None:
        """It keeps its history if told for how many seconds it will `keep` it."""
        simulator = self.simulator = plant or starting_simulator(robot)
        super().__init__(robot, simulator, controller)
        self.odometer, self._observers, bus = Odometer(simulator), list(observers), simulator.bus
        self.off_map: str | None = None
        """Where it left its height map. It then runs no further."""
        chains = list(robot.chains) if robot.muscles.names else []
        odometry = ["x", "y", "z"] if self.pilot.odometry else []
        more = {"target": robot.joint_names, "odometry": odometry, "margin": chains, "gate": ["active"]}
        noted = np.full(sum(map(len, more.values())), np.nan)
        self.margins = noted[len(noted) - 1 - len(chains) : -1]
        """Each chain's true margin, from when the robot has stood up."""
        self.recorder = Recorder(simulator, keep, readers, more, noted)

        self.watch(
            *([Stage(python=self._show)] if observers else []),
            *(margin_stages(simulator, self.margins) if chains else []),
            Stage(bind(_note, bus, noted, bus.estimate["position"][0, : len(odometry)])),
            self.recorder.stage,
        )
        self.measure(self.odometer.stages, trouble=self.odometer.track["fell_at"])

    def run_until(self, time: float, or_trouble: bool = False) -> None:
        try:
            super().run_until(time, or_trouble)
        except OffMapError as error:
            self.off_map = str(error)

    @property
    def in_trouble(self) -> bool:
        return super().in_trouble or bool(self.off_map)

    def _show(self) -> None:
        tick = self.tick()
        for observe in self._observers:
            observe(tick, self.simulator)


@kernel
def _note(bus: Bus, noted: Array, position: Array) -> bool:
    for joint, target in enumerate(bus.requests.positions):
        noted[joint] = target if bus.requests.given[POSITIONS] else np.nan
    for axis, place in enumerate(position):
        noted[len(bus.requests.positions) + axis] = place
    noted[-1] = bus.status[0]["active"]
    return False


def check_duration(duration: float) -> None:
    if not 2 * CONTROL_PERIOD <= duration <= MAX_DURATION:
        raise InputError(
            f"the duration must be from {2 * CONTROL_PERIOD:g} to {MAX_DURATION:g} s, not {duration:g}"
        )


def starting_simulator(robot: Robot, forces: Sequence[Force] = ()) -> Simulator:
    """Return a robot as it is found when it is switched on. One with controlled muscles lies vented.

    A bench rig is nudged, since one that is exactly straight would stand even if it should buckle. It is
    propped up if it would fall before its muscles fill.
    """
    simulator, on_a_bench = Simulator(robot, forces=forces), robot.settings.fixed_base and robot.muscles.names
    vented = robot.muscles.names and is_controlled(robot)
    angles = (robot.lie if vented else robot.stand).copy()
    angles[-1:] += NUDGE if on_a_bench else 0.0
    simulator.place(rpy=simulator.root.rpy, angles=angles)
    simulator.set_pressures(0.0 if vented else robot.muscles.pressures)
    if on_a_bench and is_controlled(robot) and not robot.settings.motors:
        limp = [
            Statics(robot, chain, robot.lie).at(0 * robot.muscles.pressures)
            for chain in robot.chains.values()
        ]
        if any(each.margin < 0 or not each.balanced for each in limp):
            simulator.prop_up()
    return simulator
