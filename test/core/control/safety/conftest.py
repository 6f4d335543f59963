from functools import cache

import numpy as np
import pytest

from bathypod.control.pilot import Pilot
from bathypod.control.pressures import PressureControl
from bathypod.control.safety.gate import STOPPED, SafetyGate, State
from bathypod.devices.signals import CONTROL_PERIOD, Velocity
from bathypod.loop.simulated import starting_simulator
from bathypod.robot.description import load_robot
from bathypod.stability.assessment import assess
from bathypod.stability.statics import Statics

robot_named = cache(load_robot)


class Bench:
    """A simulated robot, its controllers and a disarmed gate, with hooks that spoil the gate's inputs."""

    def __init__(self, name, *overrides):
        self.robot = robot_named(name, overrides)
        self.plant = starting_simulator(self.robot)
        self.pilot, self.control = Pilot(self.robot), PressureControl(self.robot)
        self.gate = SafetyGate(self.robot)
        self.spoil_sensors = self.spoil_requests = self.spoil_commands = lambda _: None
        self.speed, self.commands = 0.0, []
        self.tick()

    @property
    def height(self):
        return self.plant.root.position[2]

    @property
    def pressures(self):
        return self.plant.truth.pressures

    def margin(self, chain):
        """From the stability analysis of the true state, not from the controller's own."""
        statics = Statics(self.robot, self.robot.chains[chain], self.plant.truth.angles.copy())
        return assess(statics, self.pressures.copy()).margin

    def tick(self):
        sensors, active = self.plant.sense(), self.gate.is_active
        self.pilot.command(Velocity(self.speed))
        if self.gate.state in STOPPED:
            self.pilot.halt()
        requests = self.control.update(sensors, targets := self.pilot.update(sensors, active), active)
        requests.positions = targets.positions
        self.spoil_sensors(sensors)
        self.spoil_requests(requests)
        self.commands.append(self.gate.update(sensors, requests))
        self.plant.advance(self.spoil_commands(self.commands[-1]) or self.commands[-1])

    def run(self, seconds):
        for _ in range(round(seconds / CONTROL_PERIOD)):
            self.tick()

    def run_until(self, state, watch=lambda: None, limit=20.0):
        """Returns the seconds that it took."""
        start = self.plant.time
        while self.gate.state is not state:
            assert self.plant.time - start < limit, (self.gate.state, self.gate.fault)
            self.tick()
            watch()
        return self.plant.time - start

    def stand_up(self):
        assert self.gate.arm() is None
        self.run_until(State.ACTIVE)
        self.run(1.1)
        return self

    def sent(self, field, since=0):
        return np.array(
            [v for commands in self.commands[since:] if (v := getattr(commands, field)) is not None]
        )


@pytest.fixture
def bench():
    return Bench
