"""Writes a run as the bag that recording its launch would give."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

from bathypod.control.bellows_estimator import BellowsEstimator
from bathypod.control.monitor import StabilityMonitor
from bathypod.devices.signals import Velocity
from bathypod.loop.control_loop import Tick
from bathypod.loop.simulated import Observer
from bathypod.messages.topics import COMMANDS, REQUESTS, TYPES, full_name
from bathypod.messages.writing import Outbox, Writer
from bathypod.recording.definitions import BagTypes, all_types
from bathypod.recording.provenance import provenance_of
from bathypod.recording.writer import BagWriter
from bathypod.robot.description import Robot
from bathypod.sim.simulator import Simulator

_FRAME_PERIOD = 0.02
_CMD_VEL_PERIOD = 0.1


@contextmanager
def walk_bag(robot: Robot, command: Velocity | Sequence[Sequence[float]], folder: Path) -> Iterator[Observer]:
    """An observer that makes `folder` a bag, beside what else it holds. The `command` may be a list of goals.

    It is whole however the walk ends. A walk that is refused before its first tick leaves the folder as it was.
    """
    nodes, types = _Nodes(robot, command), all_types()
    # rosbags writes only in a folder that it has made.
    unfinished = Path(mkdtemp(prefix="unfinished-", dir=folder), "walk")
    writer, started = BagWriter(unfinished), False

    def write(time: float, outbox: Outbox) -> None:
        for topic, message in outbox:
            cdr = types.serialize_cdr(message, TYPES[topic])
            writer.write(full_name("", topic), TYPES[topic], round(time * 1e9), cdr)

    def observe(tick: Tick, simulator: Simulator) -> None:
        nonlocal started
        started = True
        write(tick.sensors.time, nodes.publish(tick, simulator))

    try:
        write(0.0, nodes.opening())
        yield observe
    finally:
        writer.close()
        if started:
            for file in list(unfinished.iterdir()):
                file.replace(folder / file.name)
        rmtree(unfinished.parent)


class _Nodes:
    """What the launch's nodes would publish. The monitor and the estimator run here, as nothing else needs them."""

    def __init__(self, robot: Robot, command: Velocity | Sequence[Sequence[float]]) -> None:
        self._robot, self._write, self._command = robot, Writer(BagTypes(), robot), command
        self._monitor = StabilityMonitor(robot) if robot.muscles.names else None
        self._estimator = BellowsEstimator(robot.settings.bellows) if robot.settings.bellows else None

    def opening(self) -> Outbox:
        write, types, robot = self._write, self._write.types, self._robot
        fixed = write.link_frames(types.Time(), robot.stand, moving=False) + write.mount_frame()
        return [
            ("provenance", types.String(data=provenance_of(robot.settings, lockstep=True).model_dump_json())),
            ("robot_description", types.String(data=robot.skeleton.urdf)),
            ("/tf_static", types.TFMessage(transforms=fixed)),
            *([] if isinstance(self._command, Velocity) else [("plan", write.plan(self._command))]),
        ]

    def publish(self, tick: Tick, simulator: Simulator) -> Outbox:
        write, sensors, time = self._write, tick.sensors, tick.sensors.time
        out = write.sensors(stamp := write.stamp(time), sensors) + write.odometry(
            stamp, "odom", simulator.root
        )
        out += write.sea(stamp, simulator)
        if tick.motion and write.estimate_is_due(time):
            out += write.odometry(stamp, "odom/estimate", tick.motion)
            out += write.pilot(stamp, time, "/gait_generator", tick.pilot)
        if write.is_due("frames", None, time, _FRAME_PERIOD):
            frames = write.link_frames(stamp, sensors.positions, moving=True)
            out.append(("/tf", write.types.TFMessage(transforms=frames)))
        if isinstance(command := self._command, Velocity) and write.is_due(
            "cmd_vel", None, time, _CMD_VEL_PERIOD
        ):
            linear, angular = (
                write.types.Vector3(x=command.forward, y=command.sideways),
                write.types.Vector3(z=command.turn),
            )
            out.append(("cmd_vel", write.types.Twist(linear=linear, angular=angular)))
        out += write.orders(stamp, REQUESTS, tick.requests) + write.orders(stamp, COMMANDS, tick.commands)
        if tick.allocation:
            out += write.allocation(stamp, time, tick.allocation)
        if self._monitor and (statuses := self._monitor.update(sensors, tick.requests.positions)):
            out += write.stability(stamp, statuses) + write.chain_diagnostics(
                stamp, time, "/stability_monitor", statuses
            )
        if self._estimator and sensors.bellows_pressures is not None:
            self._estimator.add_pressures(time, sensors.bellows_pressures)
            if (estimate := self._estimator.estimate(time)).tip and not estimate.stale:
                out += write.tip(stamp, estimate.tip)
        return out + write.gate(stamp, time, "/safety_gate", tick.gate)
