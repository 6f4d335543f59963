"""What the simulated robot's sensors read."""

import numpy as np

from bathypod.compiled import kernel
from bathypod.robot.description import Robot
from bathypod.signals import Imu, Sensors
from bathypod.sim.scene import Scene
from bathypod.sim.sensor_errors import SensorErrors
from bathypod.sim.valves import ambient_pressure
from bathypod.vectors import Array, Records, add, quaternion_rotation, store, unrotate

# One flat array holds all readings: these, then each joint's position, velocity and effort, then the feet.
_ORIENTATION, _SPIN, _ACCELERATION, _VELOCITY, _PRESSURE, _JOINTS = 0, 4, 7, 10, 13, 14


class SensorSuite:
    """The sensors that a robot's file gives it."""

    def __init__(self, robot: Robot) -> None:
        self._joints = len(robot.joint_names)
        self._floating = not robot.settings.fixed_base
        self._feet = len(robot.legs) if self._floating else 0
        self._has_velocity = robot.settings.sensors.velocity
        self._has_valves = bool(robot.muscles.names or robot.settings.bellows)
        self._errors = (
            SensorErrors(robot.settings.sensors) if SensorErrors.wanted(robot.settings.sensors) else None
        )

    def read(self, scene: Scene, time: float) -> Sensors:
        count = self._joints
        values = np.empty(_JOINTS + 3 * count + self._feet)
        _read(scene.world, scene.root, scene.angles, scene.freedoms, scene.drives, scene.points, values)
        imu = Imu(values[_ORIENTATION:_SPIN], values[_SPIN:_ACCELERATION], values[_ACCELERATION:_VELOCITY])
        sensors = Sensors(
            time,
            values[_JOINTS : _JOINTS + count],
            values[_JOINTS + count : _JOINTS + 2 * count],
            values[_JOINTS + 2 * count : _JOINTS + 3 * count],
            imu if self._floating else None,
            values.item(_PRESSURE),
            values[_VELOCITY:_PRESSURE] if self._has_velocity else None,
            values[_JOINTS + 3 * count :] if self._feet else None,
        )
        if self._has_valves:
            rigging, channels = scene.rigging, len(scene.rigging.pressures)
            values[_JOINTS + 2 * count : _JOINTS + 3 * count] += rigging.torques
            pressures, sensors.air = rigging.valve_pressures.copy(), 1e3 * float(rigging.valves["used"].sum())
            sensors.muscle_pressures = pressures[:channels] if channels else None
            sensors.bellows_pressures = pressures[channels:] if len(pressures) > channels else None
        return self._errors.apply(sensors) if self._errors else sensors


@kernel
def _read(
    worlds: Records,
    roots: Records,
    angles: Array,
    freedoms: Records,
    drives: Records,
    points: Records,
    values: Array,
) -> None:
    world, root, count = worlds[0], roots[0], len(angles)
    q = root["orientation"]
    rotation = quaternion_rotation(q[0], q[1], q[2], q[3])
    for index in range(4):
        values[_ORIENTATION + index] = q[index]
    store(values[_SPIN:], unrotate(rotation, root["spin"]))
    store(values[_ACCELERATION:], unrotate(rotation, add(root["acceleration"], (0.0, 0.0, world["gravity"]))))
    store(values[_VELOCITY:], unrotate(rotation, root["velocity"]))
    values[_PRESSURE] = ambient_pressure(world, root["position"][2])
    for index in range(count):
        values[_JOINTS + index] = angles[index]
        values[_JOINTS + count + index] = freedoms[len(freedoms) - count + index]["rate"]
        values[_JOINTS + 2 * count + index] = drives[index]["torque"]
    for foot in range(len(values) - _JOINTS - 3 * count):
        values[_JOINTS + 3 * count + foot] = points[foot]["force"][2]
