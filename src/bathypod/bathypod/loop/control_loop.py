"""The controllers that a robot needs, wired as its ROS nodes are."""

from dataclasses import dataclass

from bathypod.control.gait.generator import GaitGenerator
from bathypod.control.safety import SafetyGate
from bathypod.robot.description import Robot
from bathypod.signals import Commands, Plant, Sensors
from bathypod.vectors import Array


@dataclass(slots=True)
class Tick:
    """Everything that passed in one control period."""

    sensors: Sensors
    targets: Array
    commands: Commands


class ControlLoop:
    def __init__(self, robot: Robot, plant: Plant) -> None:
        if robot.settings.motors is None:
            raise robot.settings.error("motors", "is missing, so nothing drives the joints")
        self.plant = plant
        self.gait = GaitGenerator(robot)
        self.gate = SafetyGate(robot)

    def decide(self) -> Tick:
        """Read the plant and run every controller. `plant.advance(tick.commands)` completes the tick."""
        sensors = self.plant.sense()
        targets = self.gait.update(sensors)
        return Tick(sensors, targets, self.gate.update(sensors, targets))


def controller_names(robot: Robot) -> list[str]:
    """The nodes that a robot needs, besides the simulator or its drivers."""
    names = ["gait_generator", "safety_gate"] if robot.legs else []
    if robot.muscles.names:
        names.append("stability_monitor")
    return names
