"""What the safety gate demands of its sensors and of the controllers' requests."""

import math
from collections.abc import Sequence

import numpy as np

from bathypod.robot.description import Robot
from bathypod.settings.bellows import CHANNELS
from bathypod.signals import Commands, Sensors
from bathypod.vectors import Array


def measured_joints(robot: Robot) -> list[int]:
    """The joints whose angles the controllers cannot do without."""
    if robot.settings.motors:
        return list(range(len(robot.joint_names)))
    given = robot.settings.controller.chains
    chains = [chain for name, chain in robot.chains.items() if name not in given or given[name].feedback]
    return sorted(int(joint) for chain in chains for joint in chain.joints)


class Checks:
    def __init__(self, robot: Robot) -> None:
        self._robot, self._timeout = robot, robot.settings.safety.timeout
        self._joints = measured_joints(robot)
        settings, muscles, over = robot.settings, robot.muscles, robot.settings.safety.overpressure
        self._pressures: list[tuple[str, str, Sequence[str], Array]] = []
        self._requests = {"positions": "joint_targets"} if robot.joint_names else {}
        if muscles.names:
            self._pressures.append(
                ("muscle_pressures", "muscles", muscles.channel_names, over * muscles.max_pressures)
            )
        if settings.bellows:
            self._pressures.append(
                ("bellows_pressures", "bellows", CHANNELS, np.full(3, over * settings.bellows.max_pressure))
            )
        self._requests |= {field: f"{topic}/pressure_requests" for field, topic, _, _ in self._pressures}
        self.latest = Commands()
        """The last sound request of each kind."""
        self._heard = dict.fromkeys(self._requests, -math.inf)
        self._had_imu = False

    def sensor_fault(self, sensors: Sensors) -> str | None:
        if not math.isfinite(sum(sensors.positions.tolist())):
            for joint in self._joints:
                if not math.isfinite(sensors.positions[joint]):
                    return f"joint_states has no finite position for {self._robot.joint_names[joint]}"
        if sensors.imu is None and self._had_imu:
            return "imu/data is stale or not finite"
        self._had_imu = sensors.imu is not None
        for field, topic, names, limits in self._pressures:
            pressures = getattr(sensors, field)
            if pressures is None:
                return f"{topic}/pressures is stale"
            if not (sound := np.abs(pressures) <= limits).all():
                name, pressure = names[sound.argmin()], pressures[sound.argmin()]
                if math.isfinite(pressure):
                    return f"over-pressure: {pressure / 1e3:.0f} kPa in {name}"
                return f"{topic}/pressures has no finite value for {name}"
        return None

    def request_fault(self, requests: Commands, time: float) -> str | None:
        """Also keeps each sound request. One that is None has not come since the last tick."""
        fault = None
        for field, topic in self._requests.items():
            values = getattr(requests, field)
            if values is None:
                if time - self._heard[field] > self._timeout:
                    fault = fault or f"{topic} is stale"
            elif math.isfinite(sum(values.tolist())):
                setattr(self.latest, field, values)
                self._heard[field] = time
            else:
                fault = fault or f"{topic} has a value that is missing or not finite"
        return fault
