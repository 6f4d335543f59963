"""Makes true readings noisy and late."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from bathypod.settings.sensors import SensorSettings
from bathypod.signals import CONTROL_PERIOD, Sensors
from bathypod.vectors import Array


class SensorErrors:
    def __init__(self, settings: SensorSettings) -> None:
        self._settings = settings
        self._random = np.random.default_rng(settings.seed)
        self._pipeline: deque[Sensors] = deque(maxlen=1 + math.ceil(settings.delay / CONTROL_PERIOD - 1e-9))

    @staticmethod
    def wanted(settings: SensorSettings) -> bool:
        return any(value for key, value in settings if key == "delay" or key.endswith("_noise"))

    def apply(self, truth: Sensors) -> Sensors:
        """What the controllers see at this tick. A late reading carries the stamp of its arrival."""
        if not self._pipeline or self._pipeline[-1].time != truth.time:
            self._add_noise(truth)
            self._pipeline.append(truth)
        return replace(self._pipeline[0], time=truth.time)

    def _add_noise(self, sensors: Sensors) -> None:
        settings = self._settings
        self._shake(sensors.positions, settings.angle_noise)
        self._shake(sensors.velocities, settings.rate_noise)
        self._shake(sensors.velocity, settings.velocity_noise)
        self._shake(sensors.muscle_pressures, settings.pressure_noise)
        self._shake(sensors.bellows_pressures, settings.pressure_noise)
        if sensors.imu:
            self._shake(sensors.imu.angular_velocity, settings.rate_noise)
            self._shake(sensors.imu.orientation, settings.orientation_noise / 2)
            sensors.imu.orientation /= np.linalg.norm(sensors.imu.orientation)

    def _shake(self, values: Array | None, deviation: float) -> None:
        if values is not None and deviation:
            values += self._random.normal(0.0, deviation, len(values))
