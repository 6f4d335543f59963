"""Makes one tick's `Sensors` from drivers that each send their own part, at their own rate."""

from bathypod.base.problems import Problem
from bathypod.control.samples import Samples
from bathypod.devices.bus import sensor_arrays
from bathypod.devices.signals import CONTROL_PERIOD, SENSORS, Sensors
from bathypod.robot.description import Robot


class SensorMerger:
    """A lost message is bridged by the last one, for as long as `safety.timeout`."""

    def __init__(self, robot: Robot) -> None:
        safety, self._row = robot.settings.safety, sensor_arrays(robot)
        self.samples = {
            name: Samples(sensor.topic.name, max(safety.timeout, sensor.held))
            for name, sensor in SENSORS.items()
        }
        """These go by the sensor's name."""
        self._most_lost = safety.max_lost
        parts = {name: sensor.parts(robot) for name, sensor in SENSORS.items()}
        self._places = [(self.samples[name], parts[name], self._row.reading(name)) for name in SENSORS]
        self._demanded = {
            name: [parts[name][place] for place in places]
            for name, sensor in SENSORS.items()
            if (places := sensor.demanded(robot))
        }

    def read(self, now: float) -> Sensors:
        """Returns the newest value of everything that is not stale."""
        self._row.values[0] = now
        for samples, parts, reading in self._places:
            if samples.heard:
                reading[:] = samples.newest(parts, now)
        return self._row.read()

    def staleness(self, now: float) -> Problem | None:
        """Says which joints, feet or channels that the gate demands are missing, and how."""
        for name, parts in self._demanded.items():
            if SENSORS[name].shape.has and (stale := self.samples[name].staleness(parts, now)):
                return Problem("stale_sensor", stale)
        return None

    def losses(self) -> Problem | None:
        """Says which sensor loses too many messages. The last value bridges each gap, but makes the robot late."""
        for name, parts in self._demanded.items():
            is_due_each_tick = SENSORS[name].topic.rate * CONTROL_PERIOD >= 1
            if is_due_each_tick and (lossy := self.samples[name].losses(parts, self._most_lost)):
                return Problem("lost_ticks", lossy)
        return None
