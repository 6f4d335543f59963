"""What the simulated robot's sensors read."""

import math
from collections import deque

import numpy as np

from bathypod.base.compiled import kernel
from bathypod.base.records import Array, Records
from bathypod.base.vectors import add, copy, quaternion_rotation, store, unrotate
from bathypod.devices.bus import SensorArrays, build_bus
from bathypod.devices.signals import CONTROL_PERIOD
from bathypod.robot.description import Robot
from bathypod.sim.truth import Truth
from bathypod.sim.valves import Supply, missed_pressure


@kernel
def read_sensors(
    truth: Truth,
    supplies: Records[Supply],
    gravity: float,
    has_imu: bool,
    has_velocity: bool,
    has_tank: bool,
    sensors: SensorArrays,
) -> bool:
    """Without error. What the robot does not measure stays NaN."""
    true, read = truth.body[0], sensors.body[0]
    q = true["orientation"]
    rotation = quaternion_rotation(q[0], q[1], q[2], q[3])
    read["time"], read["ambient_pressure"] = true["time"], true["ambient_pressure"]
    if has_imu:
        copy(q, read["orientation"])
        store(read["angular_velocity"], unrotate(rotation, true["spin"]))
        store(read["linear_acceleration"], unrotate(rotation, add(true["acceleration"], (0.0, 0.0, gravity))))
    if has_velocity:
        store(read["velocity"], unrotate(rotation, true["velocity"]))
    if len(truth.pressures):
        read["air"] = true["air"]
    if has_tank:
        read["tank_pressure"] = true["supply_pressure"]
    copy(truth.angles, sensors.positions)
    copy(truth.rates, sensors.velocities)
    copy(truth.torques, sensors.efforts)
    copy(truth.foot_forces, sensors.foot_forces)
    for index, pressure in enumerate(truth.pressures):
        sensors.pressures[index] = pressure + missed_pressure(supplies[0])
    return False


class SensorErrors:
    """Makes true readings noisy and late."""

    def __init__(self, robot: Robot, seed: int) -> None:
        settings, noise = robot.settings.sensors, build_bus(robot).sensors
        noise.values[:] = 0.0
        noise.positions[:], noise.pressures[:] = settings.angle_noise, settings.pressure_noise
        noise.velocities[:] = noise.body["angular_velocity"] = settings.rate_noise
        noise.body["orientation"], noise.body["velocity"] = (
            settings.orientation_noise / 2,
            settings.velocity_noise,
        )
        self.any = bool(noise.values.any() or settings.delay)
        self._deviations, self._random = noise.values, np.random.default_rng(seed)
        self._pipeline = deque[Array](maxlen=1 + math.ceil(settings.delay / CONTROL_PERIOD - 1e-9))

    def apply(self, sensors: SensorArrays) -> None:
        """A late reading carries the stamp of its arrival."""
        values, time = sensors.values, sensors.values[0]
        if not self._pipeline or self._pipeline[-1][0] != time:
            values += self._deviations * self._random.standard_normal(len(values))
            orientation = sensors.body["orientation"][0]
            orientation /= math.hypot(*orientation.tolist())
            self._pipeline.append(values.copy())
        values[1:] = self._pipeline[0][1:]
