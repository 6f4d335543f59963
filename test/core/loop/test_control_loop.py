import numpy as np
import pytest

from bathypod import Commands, load_robot
from bathypod.base.stages import Stage
from bathypod.devices.bus import build_bus
from bathypod.devices.signals import Sensors
from bathypod.loop.control_loop import ControlLoop

ROBOT = load_robot("motor", ["fixed_base=true"])


class Servos:
    """A rig that is no `Simulator`: each joint covers half of the way to its target in a tick."""

    is_real = True

    def __init__(self):
        self.bus, self.clock = build_bus(ROBOT), np.array([100.0])
        self.angles, self.sent, self.is_plugged_in = ROBOT.stand.copy(), [], True

    def sensing(self):
        return [Stage(python=self.read)]

    def advancing(self):
        return [Stage(python=self.write)]

    def read(self):
        self.bus.sensors.load(Sensors(self.clock[0], self.angles + (0 if self.is_plugged_in else np.nan)))

    def write(self):
        if (targets := self.bus.commands.read().positions) is not None:
            self.sent.append(targets)
            self.angles += (targets - self.angles) / 2
        self.clock += 0.01


class Overreach:
    def reset(self):
        pass

    def update(self, sensors, command):
        return Commands(ROBOT.stand + 100)


def test_a_real_plant_gets_nothing_until_it_is_armed_and_then_stays_behind_the_gate():
    rig, joints = Servos(), ROBOT.skeleton.joints
    loop = ControlLoop(ROBOT, rig, Overreach())
    loop.run_until(101)
    assert (rig.clock[0], rig.sent) == (pytest.approx(101), [])

    assert loop.gate.arm() is None
    loop.run_until(105)
    assert rig.angles == pytest.approx(joints["upper"])
    assert np.abs(np.diff(rig.sent, axis=0)).max(axis=0) == pytest.approx(0.01 * joints["velocity"])

    rig.is_plugged_in = False
    loop.run_until(110, or_trouble=True)
    assert loop.in_trouble
    assert rig.clock[0] == pytest.approx(105.01)
