"""The one loop: a simulated robot, its controller, the guard, the gate and the measures, wired as the nodes are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bathypod.base.compiled import bind, kernel
from bathypod.base.errors import InputError, OffMapError
from bathypod.base.records import Array, Records
from bathypod.base.stages import Stage, repeater
from bathypod.control.muscles.chain_control import MAX_GROUP_JOINTS
from bathypod.control.muscles.controller import Allocation
from bathypod.control.odometry import Motion
from bathypod.control.pilot import Pilot, PilotReport
from bathypod.control.pressures import PressureControl
from bathypod.control.safety.gate import GateReport, SafetyGate
from bathypod.devices.bus import POSITIONS, Bus, Status
from bathypod.devices.signals import CONTROL_PERIOD, Commands, Controller, Sensors
from bathypod.loop.measures import Odometer, Track, margin_stages
from bathypod.robot.description import Robot
from bathypod.sim.release import NUDGE
from bathypod.sim.series import Reader, Recorder
from bathypod.sim.simulator import MAX_DURATION, Simulator
from bathypod.sim.truth import BodyTruth
from bathypod.stability.statics import Statics


@dataclass(slots=True)
class Tick:
    """Everything that passed in one control period."""

    sensors: Sensors
    requests: Commands
    """The joint targets, and the pressures that the guard allows."""
    commands: Commands
    """What left the gate."""
    gate: GateReport
    allocation: Allocation | None
    motion: Motion | None
    """By the odometry."""
    pilot: PilotReport


Observer = Callable[[Tick, Simulator], None]
"""Called at every tick, while the simulator is still at that tick."""


class ControlLoop:
    def __init__(
        self,
        robot: Robot,
        controller: Controller | None = None,
        observers: Sequence[Observer] = (),
        readers: Sequence[Reader] = (),
        keep: float = 0.0,
        plant: Simulator | None = None,
    ) -> None:
        """The gate arms itself. It keeps its history if told for how many seconds it will `keep` it.

        A `plant` of your own may differ from the `robot` that the controllers believe in.
        """
        if robot.legs and not (robot.settings.motors or robot.muscles.names):
            raise robot.settings.error(
                "motors", "is missing and there are no muscles, so nothing drives the joints"
            )
        simulator = self.simulator = plant or starting_simulator(robot)
        self.robot, bus, self._observers = robot, simulator.bus, list(observers)
        self.pilot = Pilot(robot, controller, bus)
        self.pressures = PressureControl(robot, bus, follows_controller=self.pilot.controller is not None)
        self.gate = SafetyGate(robot, arms_itself=True, bus=bus)
        self.odometer = Odometer(simulator)
        self.off_map: str | None = None
        """Where it left its height map. It then runs no further."""
        chains = list(robot.chains) if robot.muscles.names else []
        odometry = ["x", "y", "z"] * bool(self.pilot.odometry)
        more = {"target": robot.joint_names, "odometry": odometry, "margin": chains, "gate": ["active"]}
        noted = np.full(sum(map(len, more.values())), np.nan)
        self.margins = noted[len(noted) - 1 - len(chains) : -1]
        """Each chain's true margin, from when the robot has stood up."""
        self.recorder = Recorder(simulator, keep, readers, more, noted)

        self._until = np.zeros(2)
        self._control = [
            *simulator.sensing(),
            *self.pilot.stages,
            *([Stage(python=self._find_pressures)] if robot.valve_names else []),
            *self.gate.stages,
            *([Stage(python=self._show)] if observers else []),
            *(margin_stages(simulator, self.margins) if chains else []),
            Stage(bind(_note, bus, noted, bus.estimate["position"][0, : len(odometry)])),
            self.recorder.stage,
        ]
        self._motion = [*simulator.advancing(), *self.odometer.stages]
        self._is_over = bind(_is_over, self._until, simulator.truth.body, bus.status, self.odometer.track)
        self.watch()

    def watch(self, *stages: Stage) -> None:
        """Run these too at every tick, once the commands are known and before the plant moves on."""
        self._control += stages
        self._run = repeater([*self._control, *self._motion], self._is_over)

    def run_until(self, time: float, or_trouble: bool = False) -> None:
        """At least one tick. Trouble is a fall, a stop by the gate, or the edge of the map."""
        self._until[:] = time - CONTROL_PERIOD / 2, or_trouble
        try:
            self._run()
        except OffMapError as error:
            self.off_map = str(error)

    @property
    def in_trouble(self) -> bool:
        return self.odometer.fell_at is not None or self.gate.stopped_at is not None or bool(self.off_map)

    @property
    def floors(self) -> dict[str, float]:
        """Of each chain, if it is guarded."""
        muscles = self.pressures.muscles if self.robot.settings.controller.guard else None
        return (
            {name: group.floor for group in muscles.groups for name in group.name.split("+")}
            if muscles
            else {}
        )

    def _find_pressures(self) -> None:
        self.pressures.tick(self.gate.is_active, self.pilot.asked)

    def _show(self) -> None:
        bus, muscles = self.simulator.bus, self.pressures.muscles
        allocation = muscles.allocation if muscles else None
        signals = bus.sensors.read(), bus.requests.read(), bus.commands.read()
        motion = self.pilot.odometry.motion if self.pilot.odometry else None
        tick = Tick(*signals, self.gate.report(), allocation, motion, self.pilot.report())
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


@kernel
def _is_over(
    until: Array, bodies: Records[BodyTruth], statuses: Records[Status], tracks: Records[Track]
) -> bool:
    return bodies[0]["time"] > until[0] or (
        until[1] > 0 and (statuses[0]["stopped"] or tracks[0]["fell_at"] > 0)
    )


def check_duration(duration: float) -> None:
    if not 2 * CONTROL_PERIOD <= duration <= MAX_DURATION:
        raise InputError(
            f"the duration must be from {2 * CONTROL_PERIOD:g} to {MAX_DURATION:g} s, not {duration:g}"
        )


def controller_names(robot: Robot) -> list[str]:
    """The nodes that a robot needs, besides the simulator or its drivers."""
    settings = robot.settings
    controlled = is_controlled(robot)
    needed = {
        "gait_generator": controlled and (robot.legs or settings.motors or settings.controller.plugin),
        "muscle_controller": controlled and (robot.muscles.names or settings.bellows),
        "safety_gate": controlled,
        "stability_monitor": robot.muscles.names,
        "bellows_estimator": settings.bellows,
    }
    return [name for name, wanted in needed.items() if wanted]


def is_controlled(robot: Robot) -> bool:
    """A chain that is too long for the controller can still be simulated and monitored, at its file's pressures."""
    too_long = any(len(chain.joints) > MAX_GROUP_JOINTS for chain in robot.chains.values())
    return not too_long and bool(
        robot.legs or robot.settings.motors or robot.muscles.names or robot.settings.bellows
    )


def starting_simulator(robot: Robot) -> Simulator:
    """As a controlled robot is found when it is switched on: with muscles, lying down and vented.

    A bench rig is nudged, since one that is exactly straight would stand even if it should buckle. It is
    propped up if it would fall before its muscles fill.
    """
    simulator, on_a_bench = Simulator(robot), robot.settings.fixed_base and robot.muscles.names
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
